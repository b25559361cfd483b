// Reads and writes the files of a job. jumar/sim/_job.py is the other side, and describes them.
#include "sim/job.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <map>

#include "sim/ascendc/constants.h"
#include "sim/simulator.h"
#include "sim/timing.h"

namespace jumar::sim {
namespace {

constexpr int kRefused = 2;

struct Argument {
  std::string kind;
  std::string name;
  std::map<std::string, std::vector<std::string>> numbers;
  std::string bytes;
  void* address = nullptr;
};

template <class T>
T Next(std::istream& in) {
  T value{};
  in >> value;
  return value;
}

// The pages on either side fault, which stops a raw pointer that runs far off the tensor.
uint8_t* MapFile(const std::filesystem::path& path, size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  void* room = mmap(nullptr, bytes + 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int file = open(path.c_str(), O_RDWR);
  auto* first = static_cast<uint8_t*>(room) + page;
  if (room == MAP_FAILED || file < 0 ||
      (bytes > 0 &&
       mmap(first, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)) {
    throw std::system_error(errno, std::generic_category(), path);
  }
  close(file);
  return first;
}

void WriteProfile(std::ostream& out, const Trace& trace, const Hardware& hardware) {
  const LaunchTiming timing = Replay(trace, hardware).launches.at(0);
  out << std::setprecision(17) << timing.time_ns << ' ' << timing.ub_bytes << ' '
      << timing.loaded_bytes << ' ' << timing.stored_bytes;
  for (const double busy_ns : timing.busy_ns) out << ' ' << busy_ns;
  for (const std::string& name : trace.at(0).untimed) out << '\n' << name;
}

}  // namespace

struct Job::State {
  std::filesystem::path folder;
  int64_t blocks;
  LaunchContext context;
  std::map<std::string, double> figures;
  std::vector<Argument> arguments;
  std::vector<Fault> faults;
  Trace trace;
  std::unique_ptr<Simulator> simulator;
};

Job::Job(const char* folder) : state_(std::make_unique<State>()) {
  // What a kernel printed must be out by the time that it crashes.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  State& job = *state_;
  job.folder = folder;
  std::ifstream in(job.folder / "job");
  const Architecture architecture = ArchitectureNamed(Next<std::string>(in));
  Simulator::Options options = Simulator::OptionsOf(Next<bool>(in), architecture);
  in >> options.checks_multicore >> options.cores >> job.blocks >> job.context.tiling_key >>
      job.context.is_vector_only;
  for (auto count = Next<size_t>(in); count > 0; --count) {
    const auto name = Next<std::string>(in);
    in >> job.figures[name];
  }
  job.arguments.resize(Next<size_t>(in));
  for (Argument& argument : job.arguments) {
    in >> argument.kind >> std::quoted(argument.name);
    for (auto fields = Next<size_t>(in); fields > 0; --fields) {
      std::string name;
      in >> std::quoted(name);
      std::vector<std::string>& numbers = argument.numbers[name];
      numbers.resize(Next<size_t>(in));
      for (std::string& number : numbers) in >> number;
    }
  }
  for (size_t index = 0; index < job.arguments.size(); ++index) {
    if (job.arguments[index].kind != "struct") continue;
    std::ifstream file(job.folder / std::to_string(index), std::ios::binary);
    job.arguments[index].bytes.assign(std::istreambuf_iterator<char>(file), {});
  }
  options.faults = &job.faults;
  if (!job.figures.empty()) options.trace = &job.trace;
  job.simulator = std::make_unique<Simulator>(options);
}

Job::~Job() = default;

void Job::Refuse(const std::string& problem) const {
  std::ofstream(state_->folder / "refusal") << problem;
  std::exit(kRefused);
}

const std::string& Job::NameOf(size_t argument) const {
  return state_->arguments.at(argument).name;
}

const std::vector<std::string>& Job::NumbersOf(size_t index, const std::string& field) const {
  const Argument& argument = state_->arguments.at(index);
  const auto found = argument.numbers.find(field);
  if (found == argument.numbers.end()) Refuse(argument.name + " must be a number");
  return found->second;
}

void Job::SetBytes(size_t argument, const void* bytes, size_t count) {
  state_->arguments.at(argument).bytes.assign(static_cast<const char*>(bytes), count);
}

const void* Job::BytesOf(size_t index, size_t count) const {
  const Argument& argument = state_->arguments.at(index);
  if (argument.kind != "struct" || argument.bytes.size() != count) {
    Refuse(argument.name + " must be a dict of its struct's fields, or " + std::to_string(count) +
           " bytes");
  }
  return argument.bytes.data();
}

void* Job::AddressOf(size_t index) {
  static const std::map<std::string, Access> kAccesses{{"input", Access::kInput},
                                                       {"struct", Access::kInput},
                                                       {"output", Access::kOutput},
                                                       {"inout", Access::kInOut},
                                                       {"workspace", Access::kWorkspace}};
  State& job = *state_;
  Argument& argument = job.arguments.at(index);
  if (argument.kind == "null") return nullptr;
  if (argument.kind == "alias")
    return job.arguments.at(std::stoul(NumbersOf(index, "")[0])).address;
  if (!kAccesses.count(argument.kind))
    Refuse(argument.name + " is an address, so it must be an array or None");
  const std::filesystem::path path = job.folder / std::to_string(index);
  if (argument.kind == "struct") std::ofstream(path, std::ios::binary) << argument.bytes;
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(path));
  uint8_t* address = MapFile(path, bytes);
  argument.address = address;
  job.simulator->Map(argument.name, address, bytes, kAccesses.at(argument.kind));
  if (argument.kind == "workspace") {
    // As in an operator project, the kernel is given the part that follows the system's.
    job.context.system_workspace = reinterpret_cast<uint8_t*>(reinterpret_cast<uintptr_t>(address) -
                                                              AscendC::RESERVED_WORKSPACE);
  }
  if (index + 1 == job.arguments.size()) {
    job.context.tiling = address;
    job.context.tiling_bytes = bytes;
  }
  return address;
}

int Job::Launch(const std::function<void()>& kernel, int64_t argument_bytes) {
  State& job = *state_;
  try {
    job.simulator->Launch(job.blocks, kernel, argument_bytes + job.context.tiling_bytes,
                          job.context);
    job.simulator->CheckOutputsWritten();
    if (!job.figures.empty()) {
      std::ofstream profile(job.folder / "profile");
      WriteProfile(profile, job.trace, Hardware(job.figures));
    }
  } catch (const Fault& fault) {
    job.faults.push_back(fault);
  } catch (const std::length_error& error) {
    Refuse(error.what() + std::string(". Cure: pass profile=False"));
  }
  std::ofstream out(job.folder / "faults");
  for (const Fault& fault : job.faults) {
    out << fault.what() << '\0' << fault.check << '\0' << fault.site.file << '\0' << fault.site.line
        << '\0' << fault.core << '\0';
  }
  return 0;
}

}  // namespace jumar::sim
