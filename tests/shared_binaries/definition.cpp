// An operator of three variants, which asks for one binary in a way that serves only two.
#include "register/op_def_registry.h"

namespace ops {

class Probe : public OpDef {
 public:
  explicit Probe(const char* type) : OpDef(type) {
    Input("x")
        .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
        .DataTypeForBinQuery({ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT})
        .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
    Output("y")
        .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
        .DataTypeForBinQuery({ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_BF16})
        .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
    AICore().SetTiling([](gert::TilingContext* context) {
      context->SetBlockDim(1);
      return ge::GRAPH_SUCCESS;
    });
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(Probe);

}  // namespace ops
