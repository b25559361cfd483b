#include "op_host/ascend_backend.h"

#include "op_host/operators/custom.h"

namespace jumar::ascend {

void AscendBackend::SubmitWith(Launch launch, std::initializer_list<const void*> addresses) {
  std::copy(addresses.begin(), addresses.end(), launch.addresses);
  Submit(launch);
}

void AscendBackend::SubmitNorm(Family family, const NormPlan& plan,
                               std::initializer_list<const void*> addresses) {
  if (plan.partial) SubmitWith(LaunchOf(family, Stage::kPartial, *plan.partial, chip_), addresses);
  SubmitWith(LaunchOf(family, plan.stage, plan.main, chip_), addresses);
}

const char* AscendBackend::NormForward(const NormProblem& problem, const NormForwardArgs& args) {
  const NormPlan plan = TileNormForward(problem, chip_);
  SubmitNorm(Family::kNormForward, plan,
             {args.x, args.residual, args.weight, args.bias, args.y, args.sum, args.stats,
              WorkspaceOrNull(plan.partial_floats)});
  return plan.strategy;
}

const char* AscendBackend::NormBackward(const NormProblem& problem, const NormBackwardArgs& args) {
  NormPlan plan = TileNormBackward(problem, chip_);
  const auto submit = [&](void* dweights, void* dbiases) {
    SubmitNorm(Family::kNormBackward, plan,
               {args.dy, args.dsum, args.x, args.weight, args.bias, args.stats, args.dx, dweights,
                dbiases, WorkspaceOrNull(plan.partial_floats)});
  };
  const int64_t parts = ParameterSums(plan.stage, plan.main.grid);
  if (parts == 1 && plan.stage != Stage::kColumns) {
    plan.main.dweights_dtype = problem.weight_dtype;
    plan.main.dbiases_dtype = problem.bias_dtype;
    submit(args.dweight, args.dbias);
    return plan.strategy;
  }
  // One after the other, so that a single launch can add up both.
  const int64_t floats = parts * problem.width;
  float* sums = WorkspaceOrNull((problem.want_dweight + problem.want_dbias) * floats);
  float* dweights = problem.want_dweight ? sums : nullptr;
  float* dbiases = problem.want_dbias ? sums + problem.want_dweight * floats : nullptr;
  submit(dweights, dbiases);
  if (dweights && dbiases && problem.width > 1) {
    SumPlan both = TileSum({2, parts, problem.width, DType::kFloat32, problem.weight_dtype}, chip_);
    if (!both.rest) {
      both.tiling.second_dtype = problem.bias_dtype;
      SubmitWith(LaunchOf(both, chip_), {dweights, args.dweight, args.dbias});
      return plan.strategy;
    }
  }
  if (dweights) {
    Sum({1, parts, problem.width, DType::kFloat32, problem.weight_dtype}, dweights, args.dweight);
  }
  if (dbiases) {
    Sum({1, parts, problem.width, DType::kFloat32, problem.bias_dtype}, dbiases, args.dbias);
  }
  return plan.strategy;
}

const char* AscendBackend::Map(const MapProblem& problem, const MapArgs& args) {
  const MapPlan plan = TileMap(problem, chip_, !HasWorkspace());
  const float* partials = WorkspaceOrNull(plan.partial_floats);
  if (partials) {
    MapPlan first = plan;
    first.tiling.grid.sweeps = Sweeps::kFirstOnly;
    SubmitWith(LaunchOf(first, chip_), {args.x, args.dy, args.out, partials});
  }
  SubmitWith(LaunchOf(plan, chip_), {args.x, args.dy, args.out, partials});
  return plan.strategy;
}

const char* AscendBackend::Sum(const SumProblem& problem, const void* x, void* y) {
  const SumPlan plan = TileSum(problem, chip_);
  const std::optional<SumProblem>& rest = plan.rest;
  void* sums = rest ? Workspace(rest->n * rest->inner) : y;
  SubmitWith(LaunchOf(plan, chip_), {x, sums});
  if (rest) Sum(*rest, sums, y);
  return plan.strategy;
}

const char* AscendBackend::Arithmetic(const ArithmeticProblem& problem,
                                      const ArithmeticArgs& args) {
  const ArithmeticTiling tiling = TileArithmetic(problem, chip_);
  Launch launch = LaunchOf(Family::kArithmetic, 0, tiling.grid, chip_);
  launch.arithmetic = tiling;
  SubmitWith(launch, {args.terms[0], args.terms[1], args.out});
  return problem.rows == 1 ? "elementwise" : "broadcast";
}

const char* AscendBackend::Own(const CustomOperator& op, const Call& call) {
  Submit(op.Tile(call, chip_, op.Kernel(Simulates())));
  return "own";
}

void AscendBackend::FillWithZeros(void* data, int64_t elements, DType dtype) {
  Sum({1, 0, elements, dtype, dtype}, nullptr, data);
}

}  // namespace jumar::ascend
