// Makes each wait on a condition variable return within a second, as POSIX allows. Load it with LD_PRELOAD.
//
// The official Traffic Manager signals the start and the end of a step without holding its mutex, so a rare
// signal is lost and the tick never returns. After a spurious wake-up it sees the flag that was set, and goes on.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <time.h>

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += 1;
  int status = pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
  return status == ETIMEDOUT ? 0 : status;
}
