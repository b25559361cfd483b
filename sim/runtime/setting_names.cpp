// Lets torch_npu load beside a CUDA build of torch. torch keeps one set of the names of allocator
// settings, and ends the process if a library adds a name that is there already. So the simulator's
// start-up code empties that set while torch_npu's library loads.
#include <string>
#include <unordered_set>

namespace {

using Names = std::unordered_set<std::string>;

Names& aside = *new Names;

}  // namespace

extern "C" void jumar_sim_set_names_aside(Names* names) { aside.swap(*names); }

extern "C" void jumar_sim_add_names_back(Names* names) { names->merge(aside); }
