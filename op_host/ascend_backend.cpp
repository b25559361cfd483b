#include "op_host/ascend_backend.h"

namespace jumar::ascend {

const char* AscendBackend::NormForward(const NormProblem& problem, const NormForwardArgs& args) {
  const NormPlan plan = TileNormForward(problem, chip_);
  const Addresses<6> addresses = {args.x, args.weight, args.bias,
                                  args.y, args.stats,  WorkspaceOrNull(plan.partial_floats)};
  if (plan.partial) {
    LaunchNormForward(Stage::kPartial, BlocksFor(plan.partial->grid, chip_), addresses,
                      *plan.partial);
  }
  LaunchNormForward(plan.stage, BlocksFor(plan.main.grid, chip_), addresses, plan.main);
  return plan.strategy;
}

const char* AscendBackend::NormBackward(const NormProblem& problem, const NormBackwardArgs& args) {
  const NormPlan plan = TileNormBackward(problem, chip_);
  const int64_t row_parts = plan.main.grid.row_parts;
  float* dweights = WorkspaceOrNull(problem.want_dweight ? row_parts * problem.width : 0);
  float* dbiases = WorkspaceOrNull(problem.want_dbias ? row_parts * problem.width : 0);
  const Addresses<9> addresses = {args.dy,   args.x,     args.weight,
                                  args.bias, args.stats, args.dx,
                                  dweights,  dbiases,    WorkspaceOrNull(plan.partial_floats)};
  if (plan.partial) {
    LaunchNormBackward(Stage::kPartial, BlocksFor(plan.partial->grid, chip_), addresses,
                       *plan.partial);
  }
  LaunchNormBackward(plan.stage, BlocksFor(plan.main.grid, chip_), addresses, plan.main);
  if (dweights) {
    Sum({1, row_parts, problem.width, DType::kFloat32, problem.weight_dtype}, dweights,
        args.dweight);
  }
  if (dbiases) {
    Sum({1, row_parts, problem.width, DType::kFloat32, problem.bias_dtype}, dbiases, args.dbias);
  }
  return plan.strategy;
}

const char* AscendBackend::Sum(const SumProblem& problem, const void* x, void* y) {
  const SumPlan plan = TileSum(problem, chip_);
  const std::optional<SumProblem>& rest = plan.rest;
  void* sums = rest ? Workspace(rest->outer * rest->n * rest->inner) : y;
  LaunchSum(plan.along, BlocksFor(plan.tiling.grid, chip_), {x, sums}, plan.tiling);
  if (rest) Sum(*rest, sums, y);
  return plan.strategy;
}

}  // namespace jumar::ascend
