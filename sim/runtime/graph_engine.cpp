// Defines the few functions of CANN's graph engine that MindSpore needs even when it runs one
// operator at a time. The rest are stubs that return 0. Naming these by their symbols spares us its
// classes.
#include <cstdint>
#include <map>

namespace jumar::sim {

// This has room for a virtual table and a null shared_ptr, and is returned through memory as
// ge::Operator is.
struct EmptyOperator {
  ~EmptyOperator() {}

  void* words[3] = {};
};

bool OperatorExists() asm("_ZN2ge15OperatorFactory9IsExistOpEPKc");
bool OperatorExists() { return true; }

EmptyOperator CreateOperator() asm("_ZN2ge15OperatorFactory14CreateOperatorEPKcS2_");
EmptyOperator CreateOperator() { return {}; }

// MindSpore adds error messages to this as it loads. An empty map's layout depends on no value
// type.
void* StatusFactory() asm("_ZN2ge13StatusFactory8InstanceEv");
void* StatusFactory() {
  static auto* messages = new std::map<uint32_t, void*>;
  return messages;
}

}  // namespace jumar::sim
