// `make generate` writes this file, so do not edit it.
#include "op_host/aclnn/chain.h"
#include "op_host/generated/declarations.h"

namespace jumar::aclnn {

const Operator& LayerNorm() {
  static const Operator op = ImplementNorm(
      {"layer_norm",
       {{"x", Slot::kInput}, {"weight", Slot::kParameter}, {"bias", Slot::kParameter}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"eps", Attribute::kReal},
        {"round_before_weight", Attribute::kFlag},
        {"dtype", Attribute::kDType}},
       {{"y", Slot::kResult}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& LayerNormBackward() {
  static const Operator op = ImplementNorm(
      {"layer_norm_backward",
       {{"dy", Slot::kResult},
        {"x", Slot::kStream},
        {"weight", Slot::kParameter},
        {"bias", Slot::kParameter},
        {"stats", Slot::kFloat32},
        {"partials", Slot::kFloat32, true}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"parts", Attribute::kInteger}},
       {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}, {"dbiases", Slot::kFloat32}}});
  return op;
}

const Operator& LayerNormBackwardPartial() {
  static const Operator op = ImplementNorm({"layer_norm_backward_partial",
                                            {{"dy", Slot::kResult},
                                             {"x", Slot::kStream},
                                             {"weight", Slot::kParameter},
                                             {"bias", Slot::kParameter},
                                             {"stats", Slot::kFloat32}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"parts", Attribute::kInteger}},
                                            {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& LayerNormGelu() {
  static const Operator op = ImplementNorm(
      {"layer_norm_gelu",
       {{"x", Slot::kInput}, {"weight", Slot::kParameter}, {"bias", Slot::kParameter}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"approximate", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"eps", Attribute::kReal},
        {"round_before_weight", Attribute::kFlag},
        {"dtype", Attribute::kDType}},
       {{"y", Slot::kResult}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& LayerNormGeluBackward() {
  static const Operator op = ImplementNorm(
      {"layer_norm_gelu_backward",
       {{"dy", Slot::kResult},
        {"x", Slot::kStream},
        {"weight", Slot::kParameter},
        {"bias", Slot::kParameter},
        {"stats", Slot::kFloat32},
        {"partials", Slot::kFloat32, true}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"approximate", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"parts", Attribute::kInteger}},
       {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}, {"dbiases", Slot::kFloat32}}});
  return op;
}

const Operator& LayerNormGeluBackwardPartial() {
  static const Operator op = ImplementNorm({"layer_norm_gelu_backward_partial",
                                            {{"dy", Slot::kResult},
                                             {"x", Slot::kStream},
                                             {"weight", Slot::kParameter},
                                             {"bias", Slot::kParameter},
                                             {"stats", Slot::kFloat32}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"approximate", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"parts", Attribute::kInteger}},
                                            {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& AddLayerNormGelu() {
  static const Operator op =
      ImplementNorm({"add_layer_norm_gelu",
                     {{"x", Slot::kInput},
                      {"residual", Slot::kStream},
                      {"weight", Slot::kParameter},
                      {"bias", Slot::kParameter}},
                     {{"begin_dim", Attribute::kInteger},
                      {"axes", Attribute::kInteger},
                      {"approximate", Attribute::kInteger},
                      {"weight_offset", Attribute::kReal},
                      {"eps", Attribute::kReal},
                      {"round_before_weight", Attribute::kFlag},
                      {"dtype", Attribute::kDType}},
                     {{"y", Slot::kResult}, {"sum", Slot::kStream}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& RmsNorm() {
  static const Operator op = ImplementNorm({"rms_norm",
                                            {{"x", Slot::kInput}, {"weight", Slot::kParameter}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"eps", Attribute::kReal},
                                             {"round_before_weight", Attribute::kFlag},
                                             {"dtype", Attribute::kDType}},
                                            {{"y", Slot::kResult}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& RmsNormBackward() {
  static const Operator op = ImplementNorm({"rms_norm_backward",
                                            {{"dy", Slot::kResult},
                                             {"x", Slot::kStream},
                                             {"weight", Slot::kParameter},
                                             {"stats", Slot::kFloat32},
                                             {"partials", Slot::kFloat32, true}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"parts", Attribute::kInteger}},
                                            {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}}});
  return op;
}

const Operator& RmsNormBackwardPartial() {
  static const Operator op = ImplementNorm({"rms_norm_backward_partial",
                                            {{"dy", Slot::kResult},
                                             {"x", Slot::kStream},
                                             {"weight", Slot::kParameter},
                                             {"stats", Slot::kFloat32}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"parts", Attribute::kInteger}},
                                            {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& AddLayerNorm() {
  static const Operator op =
      ImplementNorm({"add_layer_norm",
                     {{"x", Slot::kInput},
                      {"residual", Slot::kStream},
                      {"weight", Slot::kParameter},
                      {"bias", Slot::kParameter}},
                     {{"begin_dim", Attribute::kInteger},
                      {"axes", Attribute::kInteger},
                      {"weight_offset", Attribute::kReal},
                      {"eps", Attribute::kReal},
                      {"round_before_weight", Attribute::kFlag},
                      {"dtype", Attribute::kDType}},
                     {{"y", Slot::kResult}, {"sum", Slot::kStream}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& AddLayerNormBackward() {
  static const Operator op = ImplementNorm(
      {"add_layer_norm_backward",
       {{"dy", Slot::kResult},
        {"dsum", Slot::kStream},
        {"x", Slot::kStream},
        {"weight", Slot::kParameter},
        {"bias", Slot::kParameter},
        {"stats", Slot::kFloat32},
        {"partials", Slot::kFloat32, true}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"parts", Attribute::kInteger}},
       {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}, {"dbiases", Slot::kFloat32}}});
  return op;
}

const Operator& AddRmsNorm() {
  static const Operator op = ImplementNorm(
      {"add_rms_norm",
       {{"x", Slot::kInput}, {"residual", Slot::kStream}, {"weight", Slot::kParameter}},
       {{"begin_dim", Attribute::kInteger},
        {"axes", Attribute::kInteger},
        {"weight_offset", Attribute::kReal},
        {"eps", Attribute::kReal},
        {"round_before_weight", Attribute::kFlag},
        {"dtype", Attribute::kDType}},
       {{"y", Slot::kResult}, {"sum", Slot::kStream}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& AddRmsNormBackward() {
  static const Operator op = ImplementNorm({"add_rms_norm_backward",
                                            {{"dy", Slot::kResult},
                                             {"dsum", Slot::kStream},
                                             {"x", Slot::kStream},
                                             {"weight", Slot::kParameter},
                                             {"stats", Slot::kFloat32},
                                             {"partials", Slot::kFloat32, true}},
                                            {{"begin_dim", Attribute::kInteger},
                                             {"axes", Attribute::kInteger},
                                             {"weight_offset", Attribute::kReal},
                                             {"parts", Attribute::kInteger}},
                                            {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}}});
  return op;
}

const Operator& ReduceSum() {
  static const Operator op = ImplementReduceSum({"reduce_sum",
                                                 {{"x", Slot::kInput}},
                                                 {{"first_axis", Attribute::kInteger},
                                                  {"last_axis", Attribute::kInteger},
                                                  {"keepdim", Attribute::kFlag},
                                                  {"dtype", Attribute::kDType}},
                                                 {{"y", Slot::kResult}}});
  return op;
}

const Operator& ReduceSumPartial() {
  static const Operator op = ImplementReduceSum({"reduce_sum_partial",
                                                 {{"x", Slot::kInput}},
                                                 {{"first_axis", Attribute::kInteger},
                                                  {"last_axis", Attribute::kInteger},
                                                  {"keepdim", Attribute::kFlag},
                                                  {"parts", Attribute::kInteger}},
                                                 {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& Softmax() {
  static const Operator op =
      ImplementOneLaunch({"softmax",
                          {{"x", Slot::kInput}},
                          {{"dim", Attribute::kInteger}, {"dtype", Attribute::kDType}},
                          {{"y", Slot::kResult}}});
  return op;
}

const Operator& SoftmaxBackward() {
  static const Operator op =
      ImplementOneLaunch({"softmax_backward",
                          {{"dy", Slot::kInput}, {"y", Slot::kInput}},
                          {{"dim", Attribute::kInteger}, {"dtype", Attribute::kDType}},
                          {{"dx", Slot::kInput}}});
  return op;
}

const Operator& Gelu() {
  static const Operator op = ImplementOneLaunch({"gelu",
                                                 {{"x", Slot::kInput}},
                                                 {{"approximate", Attribute::kInteger}},
                                                 {{"y", Slot::kInput}}});
  return op;
}

const Operator& GeluBackward() {
  static const Operator op = ImplementOneLaunch({"gelu_backward",
                                                 {{"dy", Slot::kInput}, {"x", Slot::kInput}},
                                                 {{"approximate", Attribute::kInteger}},
                                                 {{"dx", Slot::kInput}}});
  return op;
}

const Operator& Swiglu() {
  static const Operator op = ImplementOneLaunch(
      {"swiglu", {{"gate", Slot::kInput}, {"up", Slot::kInput}}, {}, {{"y", Slot::kInput}}});
  return op;
}

const Operator& SwigluBackward() {
  static const Operator op =
      ImplementOneLaunch({"swiglu_backward",
                          {{"dy", Slot::kInput}, {"gate", Slot::kInput}, {"up", Slot::kInput}},
                          {},
                          {{"dgate", Slot::kInput}, {"dup", Slot::kInput}}});
  return op;
}

const Operator& Geglu() {
  static const Operator op = ImplementOneLaunch({"geglu",
                                                 {{"gate", Slot::kInput}, {"up", Slot::kInput}},
                                                 {{"approximate", Attribute::kInteger}},
                                                 {{"y", Slot::kInput}}});
  return op;
}

const Operator& GegluBackward() {
  static const Operator op =
      ImplementOneLaunch({"geglu_backward",
                          {{"dy", Slot::kInput}, {"gate", Slot::kInput}, {"up", Slot::kInput}},
                          {{"approximate", Attribute::kInteger}},
                          {{"dgate", Slot::kInput}, {"dup", Slot::kInput}}});
  return op;
}

const Operator& Rotary() {
  static const Operator op = ImplementOneLaunch(
      {"rotary",
       {{"x", Slot::kInput}, {"cos", Slot::kParameter}, {"sin", Slot::kParameter}},
       {{"interleaved", Attribute::kFlag}},
       {{"y", Slot::kInput}}});
  return op;
}

const Operator& RotaryBackward() {
  static const Operator op = ImplementOneLaunch(
      {"rotary_backward",
       {{"dy", Slot::kInput}, {"cos", Slot::kParameter}, {"sin", Slot::kParameter}},
       {{"interleaved", Attribute::kFlag}},
       {{"dx", Slot::kInput}}});
  return op;
}

const Operator& CrossEntropy() {
  static const Operator op =
      ImplementOneLaunch({"cross_entropy",
                          {{"logits", Slot::kInput}, {"labels", Slot::kIndex}},
                          {{"ignore_index", Attribute::kInteger},
                           {"label_smoothing", Attribute::kReal},
                           {"softcap", Attribute::kReal}},
                          {{"losses", Slot::kFloat32}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& CrossEntropyBackward() {
  static const Operator op = ImplementOneLaunch({"cross_entropy_backward",
                                                 {{"dlosses", Slot::kFloat32},
                                                  {"logits", Slot::kInput},
                                                  {"labels", Slot::kIndex},
                                                  {"stats", Slot::kFloat32}},
                                                 {{"ignore_index", Attribute::kInteger},
                                                  {"label_smoothing", Attribute::kReal},
                                                  {"softcap", Attribute::kReal}},
                                                 {{"dlogits", Slot::kInput}}});
  return op;
}

const Operator& GatedRmsNorm() {
  static const Operator op = ImplementGatedNorm(
      {"gated_rms_norm",
       {{"x", Slot::kInput}, {"gate", Slot::kInput}, {"weight", Slot::kParameter}},
       {{"eps", Attribute::kReal},
        {"weight_offset", Attribute::kReal},
        {"round_before_weight", Attribute::kFlag},
        {"gate_first", Attribute::kFlag}},
       {{"y", Slot::kInput}}});
  return op;
}

const Operator& GatedRmsNormBackward() {
  static const Operator op = ImplementGatedNorm(
      {"gated_rms_norm_backward",
       {{"dy", Slot::kInput},
        {"x", Slot::kInput},
        {"gate", Slot::kInput},
        {"weight", Slot::kParameter}},
       {{"eps", Attribute::kReal},
        {"weight_offset", Attribute::kReal},
        {"round_before_weight", Attribute::kFlag},
        {"gate_first", Attribute::kFlag}},
       {{"dx", Slot::kInput}, {"dgate", Slot::kInput}, {"dweights", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveLayerNorm() {
  static const Operator op =
      ImplementAdaptiveNorm({"adaptive_layer_norm",
                             {{"x", Slot::kInput},
                              {"weight", Slot::kParameter},
                              {"bias", Slot::kParameter},
                              {"scale", Slot::kStream},
                              {"shift", Slot::kStream}},
                             {{"begin_dim", Attribute::kInteger},
                              {"axes", Attribute::kInteger},
                              {"weight_offset", Attribute::kReal},
                              {"eps", Attribute::kReal},
                              {"round_before_weight", Attribute::kFlag},
                              {"dtype", Attribute::kDType}},
                             {{"y", Slot::kResult}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveLayerNormBackward() {
  static const Operator op = ImplementAdaptiveNorm({"adaptive_layer_norm_backward",
                                                    {{"dy", Slot::kResult},
                                                     {"x", Slot::kInput},
                                                     {"weight", Slot::kParameter},
                                                     {"bias", Slot::kParameter},
                                                     {"scale", Slot::kStream},
                                                     {"stats", Slot::kFloat32},
                                                     {"partials", Slot::kFloat32, true}},
                                                    {{"begin_dim", Attribute::kInteger},
                                                     {"axes", Attribute::kInteger},
                                                     {"weight_offset", Attribute::kReal},
                                                     {"parts", Attribute::kInteger}},
                                                    {{"dx", Slot::kInput},
                                                     {"dweights", Slot::kFloat32},
                                                     {"dbiases", Slot::kFloat32},
                                                     {"dscales", Slot::kFloat32},
                                                     {"dshifts", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveLayerNormBackwardPartial() {
  static const Operator op = ImplementAdaptiveNorm({"adaptive_layer_norm_backward_partial",
                                                    {{"dy", Slot::kResult},
                                                     {"x", Slot::kInput},
                                                     {"weight", Slot::kParameter},
                                                     {"bias", Slot::kParameter},
                                                     {"scale", Slot::kStream},
                                                     {"stats", Slot::kFloat32}},
                                                    {{"begin_dim", Attribute::kInteger},
                                                     {"axes", Attribute::kInteger},
                                                     {"weight_offset", Attribute::kReal},
                                                     {"parts", Attribute::kInteger}},
                                                    {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveRmsNorm() {
  static const Operator op =
      ImplementAdaptiveNorm({"adaptive_rms_norm",
                             {{"x", Slot::kInput},
                              {"weight", Slot::kParameter},
                              {"scale", Slot::kStream},
                              {"shift", Slot::kStream}},
                             {{"begin_dim", Attribute::kInteger},
                              {"axes", Attribute::kInteger},
                              {"weight_offset", Attribute::kReal},
                              {"eps", Attribute::kReal},
                              {"round_before_weight", Attribute::kFlag},
                              {"dtype", Attribute::kDType}},
                             {{"y", Slot::kResult}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveRmsNormBackward() {
  static const Operator op = ImplementAdaptiveNorm({"adaptive_rms_norm_backward",
                                                    {{"dy", Slot::kResult},
                                                     {"x", Slot::kInput},
                                                     {"weight", Slot::kParameter},
                                                     {"scale", Slot::kStream},
                                                     {"stats", Slot::kFloat32},
                                                     {"partials", Slot::kFloat32, true}},
                                                    {{"begin_dim", Attribute::kInteger},
                                                     {"axes", Attribute::kInteger},
                                                     {"weight_offset", Attribute::kReal},
                                                     {"parts", Attribute::kInteger}},
                                                    {{"dx", Slot::kInput},
                                                     {"dweights", Slot::kFloat32},
                                                     {"dscales", Slot::kFloat32},
                                                     {"dshifts", Slot::kFloat32}}});
  return op;
}

const Operator& AdaptiveRmsNormBackwardPartial() {
  static const Operator op = ImplementAdaptiveNorm({"adaptive_rms_norm_backward_partial",
                                                    {{"dy", Slot::kResult},
                                                     {"x", Slot::kInput},
                                                     {"weight", Slot::kParameter},
                                                     {"scale", Slot::kStream},
                                                     {"stats", Slot::kFloat32}},
                                                    {{"begin_dim", Attribute::kInteger},
                                                     {"axes", Attribute::kInteger},
                                                     {"weight_offset", Attribute::kReal},
                                                     {"parts", Attribute::kInteger}},
                                                    {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& GroupNorm() {
  static const Operator op = ImplementGroupNorm({"group_norm",
                                                 {{"x", Slot::kInput},
                                                  {"weight", Slot::kParameter},
                                                  {"bias", Slot::kParameter},
                                                  {"partials", Slot::kFloat32, true}},
                                                 {{"num_groups", Attribute::kInteger},
                                                  {"channels_last", Attribute::kFlag},
                                                  {"parts", Attribute::kInteger},
                                                  {"silu", Attribute::kFlag},
                                                  {"eps", Attribute::kReal}},
                                                 {{"y", Slot::kInput}, {"stats", Slot::kFloat32}}});
  return op;
}

const Operator& GroupNormPartial() {
  static const Operator op = ImplementGroupNorm({"group_norm_partial",
                                                 {{"x", Slot::kInput}},
                                                 {{"num_groups", Attribute::kInteger},
                                                  {"channels_last", Attribute::kFlag},
                                                  {"parts", Attribute::kInteger}},
                                                 {{"partials", Slot::kFloat32}}});
  return op;
}

const Operator& GroupNormBackward() {
  static const Operator op = ImplementGroupNorm({"group_norm_backward",
                                                 {{"dy", Slot::kInput},
                                                  {"x", Slot::kInput},
                                                  {"weight", Slot::kParameter},
                                                  {"bias", Slot::kParameter},
                                                  {"stats", Slot::kFloat32},
                                                  {"partials", Slot::kFloat32}},
                                                 {{"num_groups", Attribute::kInteger},
                                                  {"channels_last", Attribute::kFlag},
                                                  {"parts", Attribute::kInteger},
                                                  {"silu", Attribute::kFlag}},
                                                 {{"dx", Slot::kInput}}});
  return op;
}

const Operator& GroupNormBackwardPartial() {
  static const Operator op = ImplementGroupNorm(
      {"group_norm_backward_partial",
       {{"dy", Slot::kInput},
        {"x", Slot::kInput},
        {"weight", Slot::kParameter},
        {"bias", Slot::kParameter},
        {"stats", Slot::kFloat32}},
       {{"num_groups", Attribute::kInteger},
        {"channels_last", Attribute::kFlag},
        {"parts", Attribute::kInteger},
        {"silu", Attribute::kFlag}},
       {{"partials", Slot::kFloat32}, {"dweights", Slot::kFloat32}, {"dbiases", Slot::kFloat32}}});
  return op;
}

const Operator& FindAclnnOperator(std::string_view name) {
  if (name == "layer_norm") return LayerNorm();
  if (name == "layer_norm_backward") return LayerNormBackward();
  if (name == "layer_norm_backward_partial") return LayerNormBackwardPartial();
  if (name == "layer_norm_gelu") return LayerNormGelu();
  if (name == "layer_norm_gelu_backward") return LayerNormGeluBackward();
  if (name == "layer_norm_gelu_backward_partial") return LayerNormGeluBackwardPartial();
  if (name == "add_layer_norm_gelu") return AddLayerNormGelu();
  if (name == "rms_norm") return RmsNorm();
  if (name == "rms_norm_backward") return RmsNormBackward();
  if (name == "rms_norm_backward_partial") return RmsNormBackwardPartial();
  if (name == "add_layer_norm") return AddLayerNorm();
  if (name == "add_layer_norm_backward") return AddLayerNormBackward();
  if (name == "add_rms_norm") return AddRmsNorm();
  if (name == "add_rms_norm_backward") return AddRmsNormBackward();
  if (name == "reduce_sum") return ReduceSum();
  if (name == "reduce_sum_partial") return ReduceSumPartial();
  if (name == "softmax") return Softmax();
  if (name == "softmax_backward") return SoftmaxBackward();
  if (name == "gelu") return Gelu();
  if (name == "gelu_backward") return GeluBackward();
  if (name == "swiglu") return Swiglu();
  if (name == "swiglu_backward") return SwigluBackward();
  if (name == "geglu") return Geglu();
  if (name == "geglu_backward") return GegluBackward();
  if (name == "rotary") return Rotary();
  if (name == "rotary_backward") return RotaryBackward();
  if (name == "cross_entropy") return CrossEntropy();
  if (name == "cross_entropy_backward") return CrossEntropyBackward();
  if (name == "gated_rms_norm") return GatedRmsNorm();
  if (name == "gated_rms_norm_backward") return GatedRmsNormBackward();
  if (name == "adaptive_layer_norm") return AdaptiveLayerNorm();
  if (name == "adaptive_layer_norm_backward") return AdaptiveLayerNormBackward();
  if (name == "adaptive_layer_norm_backward_partial") return AdaptiveLayerNormBackwardPartial();
  if (name == "adaptive_rms_norm") return AdaptiveRmsNorm();
  if (name == "adaptive_rms_norm_backward") return AdaptiveRmsNormBackward();
  if (name == "adaptive_rms_norm_backward_partial") return AdaptiveRmsNormBackwardPartial();
  if (name == "group_norm") return GroupNorm();
  if (name == "group_norm_partial") return GroupNormPartial();
  if (name == "group_norm_backward") return GroupNormBackward();
  if (name == "group_norm_backward_partial") return GroupNormBackwardPartial();
  throw InvalidCall("there is no such aclnn operator");
}

std::optional<Chain> PlanChain(std::string_view op, const Call& call, const ascend::Chip& chip) {
  if (op == "layer_norm") {
    return NormChain(declared::LayerNorm{call.attributes}, call, chip);
  }
  if (op == "layer_norm_gelu") {
    return NormChain(declared::LayerNormGelu{call.attributes}, call, chip);
  }
  if (op == "rms_norm") {
    return NormChain(declared::RmsNorm{call.attributes}, call, chip);
  }
  if (op == "add_layer_norm") {
    return NormChain(declared::AddLayerNorm{call.attributes}, call, chip);
  }
  if (op == "add_rms_norm") {
    return NormChain(declared::AddRmsNorm{call.attributes}, call, chip);
  }
  if (op == "reduce_sum") {
    return ReduceSumChain(declared::ReduceSum{call.attributes}, call, chip);
  }
  if (op == "softmax") {
    return OneLaunchChain(declared::Softmax{call.attributes}, call, chip);
  }
  if (op == "gelu") {
    return OneLaunchChain(declared::Gelu{call.attributes}, call, chip);
  }
  if (op == "swiglu") {
    return OneLaunchChain(declared::Swiglu{call.attributes}, call, chip);
  }
  if (op == "geglu") {
    return OneLaunchChain(declared::Geglu{call.attributes}, call, chip);
  }
  if (op == "rotary") {
    return OneLaunchChain(declared::Rotary{call.attributes}, call, chip);
  }
  if (op == "cross_entropy") {
    return OneLaunchChain(declared::CrossEntropy{call.attributes}, call, chip);
  }
  if (op == "gated_rms_norm") {
    return GatedNormChain(declared::GatedRmsNorm{call.attributes}, call, chip);
  }
  if (op == "adaptive_layer_norm") {
    return AdaptiveNormChain(declared::AdaptiveLayerNorm{call.attributes}, call, chip);
  }
  if (op == "adaptive_rms_norm") {
    return AdaptiveNormChain(declared::AdaptiveRmsNorm{call.attributes}, call, chip);
  }
  if (op == "group_norm") {
    return GroupNormChain(declared::GroupNorm{call.attributes}, call, chip);
  }
  throw InvalidCall("this operator is not registered with CANN");
}

}  // namespace jumar::aclnn
