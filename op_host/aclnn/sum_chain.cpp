// A sum over any axes becomes a chain of sums over adjacent ones.
#include <set>

#include "op_host/aclnn/chain.h"

namespace jumar::aclnn {

void AddSum(ChainBuilder& builder, SumProblem problem, std::pair<int64_t, int64_t> axes,
            bool keepdim, const ascend::Chip& chip) {
  ChainBuilder::Numbers attributes{
      {"first_axis", axes.first}, {"last_axis", axes.second}, {"keepdim", keepdim}};
  while (const std::optional<SumProblem> rest = TileSum(problem, chip).rest) {
    attributes["parts"] = rest->n;
    builder.AddStep("reduce_sum_partial", {problem.dtype}, attributes);
    builder.Alias("x", "partials");
    attributes = {{"first_axis", int64_t{0}}, {"last_axis", int64_t{0}}, {"keepdim", false}};
    problem = *rest;
  }
  builder.AddStep("reduce_sum", {problem.dtype, problem.out_dtype}, attributes);
}

void AddUpParts(ChainBuilder& builder, const std::string& parts, const std::string& total,
                SumProblem problem, const ascend::Chip& chip) {
  builder.Alias("x", parts);
  AddSum(builder, problem, {0, 0}, false, chip);
  builder.Alias(total, "y");
}

Chain PlanSum(const Dims& listed, bool keepdim, const Call& call, const ascend::Chip& chip) {
  Dims shape = call.inputs[0].shape;
  const bool ranked = !HasUnknownRank(shape);
  std::set<int64_t> axes;
  for (const int64_t axis : listed)
    axes.insert(ranked ? AxisIndex(axis, shape, "dim is out of range") : axis);
  // Each group is a run of adjacent axes. Without a rank, the axes -1 and 0 are not adjacent.
  std::vector<std::pair<int64_t, int64_t>> groups;
  for (const int64_t axis : axes) {
    if (groups.empty() || groups.back().second != axis - 1 || axis == 0)
      groups.push_back({axis, axis});
    groups.back().second = axis;
  }
  if (groups.empty()) groups.push_back({0, ranked ? std::max(shape.size() - 1, 0) : -1});

  ChainBuilder builder;
  DType dtype = call.inputs[0].dtype;
  builder.AddOperand("x", {0, dtype, {}, 0});
  for (const auto& group : groups) {
    const int first = ranked ? group.first : 0,
              end = ranked ? std::min<int>(group.second + 1, shape.size()) : 1;
    const DType out_dtype = group == groups.back() ? call.outputs[0].dtype : kF32;
    // With several groups, each keeps its axes, so that the later groups' axes do not move.
    AddSum(builder,
           {TypicalSize(shape, 0, first), TypicalSize(shape, first, end), TypicalSize(shape, end),
            dtype, out_dtype},
           group, keepdim || groups.size() > 1, chip);
    builder.Alias("x", "y");
    dtype = kF32;
    for (int axis = first; axis < end && ranked; ++axis) shape[axis] = 1;
  }
  Chain chain = builder.Finish();
  if (groups.size() > 1 && !keepdim) chain.squeezed.assign(axes.begin(), axes.end());
  return chain;
}

}  // namespace jumar::aclnn
