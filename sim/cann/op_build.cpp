// Simulates CANN's op_build. Linked with an operator project's definitions, it writes each
// operator's aclnn header and source into a folder. Beside them go kernels.cpp, which includes an
// entry for each binary that CANN would compile, and binaries.txt, which lists those.
#include <cctype>
#include <cstdio>
#include <fstream>
#include <set>
#include <string>

#include "register/op_def_registry.h"

namespace {

// JumarLayerNorm gives jumar_layer_norm.
std::string SnakeCase(const std::string& type) {
  std::string name;
  for (size_t k = 0; k < type.size(); ++k) {
    const bool starts_word =
        k > 0 && std::isupper(type[k]) && (!std::isupper(type[k - 1]) || std::islower(type[k + 1]));
    if (starts_word) name += '_';
    name += static_cast<char>(std::tolower(type[k]));
  }
  return name;
}

void WriteApi(const ops::OpDef& op, const std::string& folder) {
  const char* const kAttributeTypes[] = {"int64_t ", "bool ", "double "};
  std::string parameters, tensors, attributes;
  const auto add_tensors = [&](const std::deque<ops::OpParamDef>& ports, const char* suffix) {
    for (const ops::OpParamDef& port : ports) {
      const std::string name = std::string(port.name) + suffix;
      parameters += "const aclTensor *" + name + ", ";
      tensors += name + ", ";
    }
  };
  add_tensors(op.inputs, "");
  for (const ops::OpAttrDef& attribute : op.attributes) {
    parameters += kAttributeTypes[attribute.kind] + std::string(attribute.name) + ", ";
    attributes += "jumar::sim::AttributeOf(" + std::string(attribute.name) + "), ";
  }
  add_tensors(op.outputs, "Out");

  const std::string prefix = std::string("aclnnStatus aclnn") + op.type;
  const std::string plan = prefix + "GetWorkspaceSize(" + parameters +
                           "uint64_t *workspaceSize, aclOpExecutor **executor)";
  const std::string run = prefix + "(void *workspace, uint64_t workspaceSize, " +
                          "aclOpExecutor *executor, aclrtStream stream)";
  const std::string file = "aclnn_" + SnakeCase(op.type);
  const char* const kExport = "extern \"C\" __attribute__((visibility(\"default\"))) ";
  std::ofstream(folder + "/" + file + ".h") << "#pragma once\n#include \"aclnn/acl_meta.h\"\n"
                                            << kExport << plan << ";\n"
                                            << kExport << run << ";\n";
  std::ofstream(folder + "/" + file + ".cpp")
      << "#include \"" << file << ".h\"\n#include \"aclnn/generated.h\"\n"
      << plan << " {\n  return jumar::sim::PlanOperator(\"" << op.type << "\", {" << tensors
      << "}, {{" << attributes << "}}, workspaceSize, executor);\n}\n"
      << run
      << " {\n  return jumar::sim::RunExecutor(workspace, workspaceSize, executor, stream);\n}\n";
}

// The macro that tells a kernel the type of x is DTYPE_X.
std::string MacroOf(const ops::OpParamDef& port) {
  std::string name = std::string("DTYPE_") + port.name;
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

const char* KernelTypeOf(ge::DataType dtype) {
  switch (dtype) {
    case ge::DT_FLOAT: return "float";
    case ge::DT_FLOAT16: return "half";
    case ge::DT_INT8: return "int8_t";
    case ge::DT_INT32: return "int32_t";
    case ge::DT_INT64: return "int64_t";
    default: return "bfloat16_t";
  }
}

// A binary sees the types of the variant that it is compiled for, whichever others it serves. All
// binaries share one file here, which compiles much faster, so only the file of an entry may use
// the macros.
void WriteBinary(const ops::OpDef& op, size_t variant, std::ostream& out) {
  const std::string name = SnakeCase(op.type), entry = name + "_" + std::to_string(variant);
  std::deque<ops::OpParamDef> ports = op.inputs;
  ports.insert(ports.end(), op.outputs.begin(), op.outputs.end());
  for (const ops::OpParamDef& port : ports) {
    out << "#define " << MacroOf(port) << " " << KernelTypeOf(port.dtypes.at(variant)) << "\n";
  }
  out << "#define " << name << " " << entry << "\n#include \"" << name << ".cpp\"\n";
  out << "#undef " << name << "\n";
  for (const ops::OpParamDef& port : ports) out << "#undef " << MacroOf(port) << "\n";
  out << "static const int registered_" << entry << " = jumar::sim::RegisterEntry(\"" << op.type
      << "\", " << variant << ", [](uint8_t* const* a) { " << entry << "(a[0]";
  for (size_t k = 1; k < ports.size() + 2; ++k) out << ", a[" << k << "]";
  out << "); }, JUMAR_SIM_STRICT);\n";
}

// A build for a 910B or an A3 may be on CANN 8.5, which refuses the name of any later chip.
bool HasValidChips(const ops::OpDef& op, const std::string& built_for) {
  static const std::set<std::string> kKnown = {"ascend910", "ascend910b", "ascend910_93",
                                               "ascend310p", "ascend310b"};
  bool has_this_chip = false;
  for (const char* const chip : op.core.chips) {
    has_this_chip |= chip == built_for;
    if (chip == built_for || kKnown.count(chip) || !kKnown.count(built_for)) continue;
    std::fprintf(stderr, "%s has AddConfig(\"%s\"), which CANN 8.5 refuses.\n", op.type, chip);
    return false;
  }
  if (!has_this_chip)
    std::fprintf(stderr, "%s has no AddConfig(\"%s\").\n", op.type, built_for.c_str());
  return has_this_chip;
}

}  // namespace

int main(int, char** argv) {
  const std::string folder = argv[1], built_for = argv[2];
  std::ofstream kernels(folder + "/kernels.cpp"), binaries(folder + "/binaries.txt");
  kernels << "#include \"aclnn/generated.h\"\n";
  for (const ops::OpDef& op : jumar::sim::RegisteredOperators()) {
    if (!HasValidChips(op, built_for)) return 1;
    WriteApi(op, folder);
    std::set<size_t> variants;
    for (size_t k = 0; k < op.inputs.at(0).dtypes.size(); ++k) {
      variants.insert(jumar::sim::BinaryOf(op, k));
    }
    for (const size_t variant : variants) {
      WriteBinary(op, variant, kernels);
      binaries << "Compiling the binary " << op.type << "_" << variant << "\n";
    }
  }
  return kernels.flush() && binaries.flush() ? 0 : 1;
}
