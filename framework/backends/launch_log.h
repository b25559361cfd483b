// What jumar.record() reports. It is native because MindSpore launches from threads that must not
// wait for the GIL.
#pragma once

#include <string>
#include <vector>

namespace jumar::launch_log {

struct Launch {
  std::string op;
  std::string backend;
  std::string variant;
  bool simulated;
};

bool Recording();

// Gives the launch to every open recorder.
void Add(const Launch&);

// The same if anything is recording, in a form that other libraries can call.
void Log(const char* op, const char* backend, const char* variant, bool simulated);

int Open();
// The launches since the last call.
std::vector<Launch> Take(int recorder);
void Close(int recorder);

}  // namespace jumar::launch_log
