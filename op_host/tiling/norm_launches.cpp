// This turns a norm's plan into its launches, and those that add up its partial sums.
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

void AddStages(KernelId kernel, const NormPlan& plan, std::initializer_list<const void*> addresses,
               Planner& planner) {
  if (plan.partial)
    planner.Add(LaunchOf(kernel, Stage::kPartial, *plan.partial, planner.chip), addresses);
  const int32_t variant =
      kernel == KernelId::kNorm ? ForwardVariant(plan) : static_cast<int32_t>(plan.stage);
  planner.Add(LaunchOf(kernel, variant, plan.main, planner.chip), addresses);
}

// A kernel writes these two gradients itself if `are_final`, and otherwise their partial sums.
struct GradientPair {
  GradientPair(Total first_total, Total second_total, bool are_final, int64_t parts,
               int64_t elements, Planner& planner)
      : first(first_total), second(second_total) {
    if (are_final) return;
    sums.emplace(first, second, parts, elements, planner);
    first = {sums->first_sums, DType::kFloat32};
    second = {sums->second_sums, DType::kFloat32};
  }

  Total first, second;
  std::optional<PartialSums> sums;
};

}  // namespace

int32_t ForwardVariant(const NormPlan& plan) {
  const NormProblem& p = plan.main.problem;
  const bool adds = p.residual_dtype != DType::kAbsent;
  const bool has_one_type = p.sum_dtype == p.dtype && p.out_dtype == p.dtype &&
                            p.weight_dtype == p.dtype && (!adds || p.residual_dtype == p.dtype) &&
                            p.bias_dtype == (p.centred ? p.dtype : DType::kAbsent);
  const bool is_common = plan.stage == Stage::kWhole && plan.main.grid.sweeps == Sweeps::kOne &&
                         has_one_type && p.dtype != DType::kFloat32 &&
                         p.activation == Activation::kNone;
  if (!is_common) return static_cast<int32_t>(plan.stage);
  // _operators/norm_native.py lists the specialisations in this order, after the stages.
  constexpr int32_t kStages = 4;
  return kStages + 4 * p.centred + 2 * adds + (p.dtype == DType::kBFloat16);
}

const char* AddLaunches(KernelId kernel, const NormProblem& problem, const NormForwardArgs& args,
                        Planner& planner) {
  const NormPlan plan = TileNormForward(problem, planner.chip);
  if (kernel == KernelId::kAdaptiveNorm) {
    AddStages(kernel, plan,
              {args.x, args.weight, args.bias, args.scale, args.shift, args.y, args.stats},
              planner);
  } else {
    AddStages(kernel, plan,
              {args.x, args.residual, args.weight, args.bias, args.y, args.sum, args.stats,
               planner.Workspace(plan.partial_floats)},
              planner);
  }
  return plan.strategy;
}

const char* AddLaunches(KernelId kernel, const NormProblem& problem, const NormBackwardArgs& args,
                        Planner& planner) {
  NormPlan plan = TileNormBackward(problem, planner.chip);
  const Grid& grid = plan.main.grid;
  const int64_t parts = ParameterSums(plan.stage, grid);
  const GradientPair affine({args.dweight, problem.weight_dtype}, {args.dbias, problem.bias_dtype},
                            parts == 1 && plan.stage != Stage::kColumns, parts, problem.width,
                            planner);
  const GradientPair modulation({args.dscale, problem.scale_dtype},
                                {args.dshift, problem.shift_dtype},
                                grid.row_parts == 1 || problem.sample_rows == 1, grid.row_parts,
                                grid.batches * problem.width, planner);
  plan.main.dweights_dtype = affine.first.dtype;
  plan.main.dbiases_dtype = affine.second.dtype;
  plan.main.dscales_dtype = modulation.first.dtype;
  plan.main.dshifts_dtype = modulation.second.dtype;
  const void* const partials = planner.Workspace(plan.partial_floats);
  if (kernel == KernelId::kAdaptiveNormBackward) {
    AddStages(kernel, plan,
              {args.dy, args.x, args.weight, args.bias, args.scale, args.stats, args.dx,
               affine.first.data, affine.second.data, modulation.first.data, modulation.second.data,
               partials},
              planner);
  } else {
    AddStages(kernel, plan,
              {args.dy, args.dsum, args.x, args.weight, args.bias, args.stats, args.dx,
               affine.first.data, affine.second.data, partials},
              planner);
  }
  for (const GradientPair* pair : {&affine, &modulation}) {
    if (pair->sums) pair->sums->AddUp(planner);
  }
  return plan.strategy;
}

}  // namespace jumar::ascend
