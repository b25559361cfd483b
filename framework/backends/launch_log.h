// jumar.record() reports this log. It is in C++ because MindSpore launches from threads that must
// not wait for the GIL.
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

// Adds a launch if a recorder is open. Its plain parameters let other libraries call it.
void Log(const char* op, const char* backend, const char* variant, bool simulated);

int Open();
// Returns the launches that the recorder has received since the last call.
std::vector<Launch> Take(int recorder);
void Close(int recorder);

}  // namespace jumar::launch_log
