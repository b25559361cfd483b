// Defines what an operator's inference and tiling functions are given, in the simulated CANN.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tiling/platform/platform_ascendc.h"

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xffffffff;

enum DataType {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_INT64 = 9,
  DT_BF16 = 27,
  DT_UNDEFINED = 28
};
enum Format { FORMAT_ND = 2 };

}  // namespace ge

namespace gert {

class Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t axis) const { return sizes_.at(axis); }
  void SetDimNum(size_t rank) { sizes_.resize(rank); }

  Shape& AppendDim(int64_t size) {
    sizes_.push_back(size);
    return *this;
  }

  int64_t GetShapeSize() const {
    int64_t product = 1;
    for (const int64_t size : sizes_) product *= size;
    return product;
  }

 private:
  std::vector<int64_t> sizes_;
};

struct StorageShape {
  const Shape& GetOriginShape() const { return shape; }
  const Shape& GetStorageShape() const { return shape; }

  Shape shape;
};

struct CompileTimeTensorDesc {
  ge::DataType GetDataType() const { return dtype; }

  ge::DataType dtype;
};

// Asking for the wrong type throws, where CANN would reinterpret the bytes.
struct RuntimeAttrs {
  struct Value {
    std::optional<int64_t> integer = {};
    std::optional<bool> flag = {};
    std::optional<float> real = {};
  };

  const int64_t* GetInt(size_t index) const { return &values.at(index).integer.value(); }
  const bool* GetBool(size_t index) const { return &values.at(index).flag.value(); }
  const float* GetFloat(size_t index) const { return &values.at(index).real.value(); }

  std::vector<Value> values;
};

class ExtendedKernelContext {
 public:
  struct Port {
    StorageShape shape;
    CompileTimeTensorDesc description;
  };

  struct Node {
    const char* type;
    RuntimeAttrs attributes;
    // They are in the definition's order, with the absent ones.
    std::vector<std::optional<Port>> inputs;
    std::vector<Port> outputs;
  };

  explicit ExtendedKernelContext(Node& node) : node_(node) {}

  const char* GetNodeType() const { return node_.type; }
  const RuntimeAttrs* GetAttrs() const { return &node_.attributes; }
  const CompileTimeTensorDesc* GetInputDesc(size_t index) const {
    return &Input(index).description;
  }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const {
    return &node_.outputs.at(index).description;
  }

  const CompileTimeTensorDesc* GetOptionalInputDesc(size_t index) const {
    return node_.inputs.at(index) ? &node_.inputs[index]->description : nullptr;
  }

 protected:
  // As in CANN, this counts only the inputs that are present.
  const Port& Input(size_t index) const {
    for (size_t declared = 0;; ++declared) {
      if (node_.inputs.at(declared) && index-- == 0) return *node_.inputs[declared];
    }
  }

  Node& node_;
};

struct InferShapeContext : ExtendedKernelContext {
  using ExtendedKernelContext::ExtendedKernelContext;

  const Shape* GetInputShape(size_t index) const { return &Input(index).shape.shape; }
  Shape* GetOutputShape(size_t index) { return &node_.outputs.at(index).shape.shape; }
};

struct InferDataTypeContext : ExtendedKernelContext {
  using ExtendedKernelContext::ExtendedKernelContext;

  ge::DataType GetInputDataType(size_t index) const { return Input(index).description.dtype; }

  ge::graphStatus SetOutputDataType(size_t index, ge::DataType dtype) {
    node_.outputs.at(index).description.dtype = dtype;
    return ge::GRAPH_SUCCESS;
  }
};

class TilingContext : public ExtendedKernelContext {
 public:
  struct Result {
    std::vector<uint8_t> data;
    uint64_t key = 0;
    uint32_t blocks = 0;
    std::vector<size_t> workspaces;
  };

  TilingContext(Node& node, fe::PlatFormInfos* platform, Result& result)
      : ExtendedKernelContext(node), platform_(platform), result_(result) {}

  const StorageShape* GetInputShape(size_t index) const { return &Input(index).shape; }
  const StorageShape* GetOutputShape(size_t index) const { return &node_.outputs.at(index).shape; }
  const StorageShape* GetOptionalInputShape(size_t index) const {
    return node_.inputs.at(index) ? &node_.inputs[index]->shape : nullptr;
  }

  fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }

  template <class T>
  T* GetTilingData() {
    result_.data.resize(sizeof(T), 0xff);  // CANN does not clear it either.
    return reinterpret_cast<T*>(result_.data.data());
  }

  ge::graphStatus SetTilingKey(uint64_t key) {
    result_.key = key;
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus SetBlockDim(uint32_t blocks) {
    result_.blocks = blocks;
    return ge::GRAPH_SUCCESS;
  }

  // The simulated device runs one kernel at a time, so every mode is batch mode.
  ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }

  size_t* GetWorkspaceSizes(size_t count) {
    result_.workspaces.resize(count);
    return result_.workspaces.data();
  }

 private:
  fe::PlatFormInfos* platform_;
  Result& result_;
};

}  // namespace gert
