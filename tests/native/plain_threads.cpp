// The part of libgomp that the CPU kernels use, on threads that ThreadSanitizer can follow.
#include <thread>
#include <vector>

namespace {

thread_local int team_size = 1, team_index = 0;

}  // namespace

extern "C" {

int omp_get_num_threads() { return team_size; }
int omp_get_thread_num() { return team_index; }

void GOMP_parallel(void (*body)(void*), void* data, unsigned count, unsigned /*flags*/) {
  std::vector<std::thread> team;
  for (unsigned index = 0; index < count; ++index) {
    team.emplace_back([=] {
      team_size = count;
      team_index = index;
      body(data);
    });
  }
  for (std::thread& member : team) member.join();
}

}  // extern "C"
