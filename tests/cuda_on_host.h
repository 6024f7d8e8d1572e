// As much of CUDA as the kernels use, for the host's compiler. A block's threads are fibres, each of which runs until
// its next barrier. So a missing barrier shows as a wrong number, in one of the two orders in which they can take turns.

#include <setjmp.h>
#include <ucontext.h>

#include <cmath>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

using std::exp, std::fabs, std::fmax, std::fmin, std::isnan, std::log, std::log1p, std::sqrt;

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shared_memory")))

extern char __start_shared_memory[], __stop_shared_memory[];
static struct { unsigned x; } threadIdx, blockIdx, gridDim;

inline int min(int a, int b) { return a < b ? a : b; }

inline double __longlong_as_double(long long bits) {
    double number;
    std::memcpy(&number, &bits, sizeof number);
    return number;
}

namespace host {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 15;
constexpr int FINISHED = 0;  // in place of a barrier's line

static jmp_buf scheduler, fibres[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];
static int started, line_reached;
static void (*kernel)(void**);
static void** arguments;

// Contexts only start the fibres: switching them takes a system call each time, which a jump does not.
__attribute__((noinline)) static void wait_at(int line) {
    line_reached = line;
    if (!_setjmp(fibres[threadIdx.x])) _longjmp(scheduler, 1);
}

static void fibre() {
    for (;;) {
        wait_at(FINISHED);
        kernel(arguments);
    }
}

__attribute__((noinline)) static void start(int thread) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, STACK_BYTES};
    makecontext(&context, fibre, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) static void resume(int thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibres[thread], 1);
}

// Whether all the threads of every block have met at the same barriers.
static bool run(unsigned blocks, int threads, bool backwards) {
    while (started < threads) start(started++);
    gridDim.x = blocks;
    for (unsigned block = 0; block < blocks; block++) {
        blockIdx.x = backwards ? blocks - 1 - block : block;
        int line, barriers = 0;
        do {
            for (int turn = 0; turn < threads; turn++) {
                resume(backwards ? threads - 1 - turn : turn);
                if (turn && line_reached != line) return started = 0;
                line = line_reached;
            }
            barriers += line != FINISHED;
        } while (line != FINISHED);
        if (barriers) std::memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
    }
    return true;
}

// A type as numpy's letter, after a star if it is a pointer.
template <class T>
std::string letter() {
    using Item = std::remove_const_t<std::remove_pointer_t<T>>;
    const char* own = std::is_same_v<Item, float> ? "f" : std::is_same_v<Item, double> ? "d" : std::is_same_v<Item, int> ? "i"
                    : std::is_same_v<Item, long long> ? "q" : std::is_void_v<Item> ? "V" : "?";
    return std::string(std::is_pointer_v<T> ? " *" : " ") + own;
}

template <class... Types>
std::string letters(void (*)(Types...)) { return (letter<Types>() + ...); }

template <class... Types, size_t... At>
void call(void (*function)(Types...), void** given, std::index_sequence<At...>) { function(*static_cast<Types*>(given[At])...); }

template <class... Types>
void call(void (*function)(Types...), void** given) { call(function, given, std::index_sequence_for<Types...>()); }

}  // namespace host

#define __syncthreads() host::wait_at(__LINE__)

// The arguments come as CUDA takes them, by their addresses.
#define EXPORT(name)                                                                                       \
    extern "C" const char* types_of_##name() { static auto own = host::letters(name); return own.c_str(); } \
    extern "C" bool launch_##name(unsigned blocks, int threads, bool backwards, void** given) {            \
        host::kernel = [](void** own) { host::call(name, own); };                                          \
        host::arguments = given;                                                                           \
        return host::run(blocks, threads, backwards);                                                      \
    }
