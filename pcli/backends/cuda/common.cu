// What all kernels share. `source.py` puts the constants in front, and joins the files.
//
// A grid has one axis, and a block has THREADS threads. Rows are the last axis of an array, so that neighbouring threads
// read neighbouring numbers. Every sum is added up in a fixed order, without atomics, so that its bits repeat.

typedef long long Index;

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define INLINE __device__ __forceinline__
#define INFINITE __longlong_as_double(0x7ff0000000000000LL)
#define UNDEFINED __longlong_as_double(0x7ff8000000000000LL)

constexpr int STRANDS = 16;  // of a block's sum; near the root of THREADS, which makes both its stages short

INLINE int parts(int size, int each) { return (size + each - 1) / each; }

// In a grid with a thread for each number. It may be past the last.
INLINE Index own_number() { return Index(blockIdx.x) * THREADS + threadIdx.x; }

struct Cell {
    Index item;
    int row;  // may be past the last
};

// In a grid over (items, rows), where a block has THREADS rows of one item.
INLINE Cell own_cell(int rows) {
    unsigned blocks = parts(rows, THREADS);
    return {Index(blockIdx.x / blocks), int(blockIdx.x % blocks * THREADS + threadIdx.x)};
}

// Every thread of the block calls it and gets the total. `partial` is shared, of THREADS numbers.
template <class T>
INLINE T block_sum(T own, T* partial) {
    partial[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x < STRANDS) {
        for (int at = threadIdx.x + STRANDS; at < THREADS; at += STRANDS) own += partial[at];
        partial[threadIdx.x] = own;
    }
    __syncthreads();
    T total = 0;
    for (int at = 0; at < STRANDS; at++) total += partial[at];
    __syncthreads();
    return total;
}

// How many of `count` increasing numbers, which lie `stride` apart, are at most x.
template <class T>
INLINE int count_up_to(T x, const T* starts, int count, int stride) {
    int low = 0;
    while (low < count) {
        int middle = (low + count) / 2;
        if (starts[middle * stride] <= x) low = middle + 1;
        else count = middle;
    }
    return low;
}

// These two keep a nan.
template <class T>
INLINE T at_least(T x, T low) { return x < low ? low : x; }

template <class T>
INLINE T clipped(T x, T low, T high) { return x > high ? high : at_least(x, low); }

// exp(x - top), where the top may be -inf. It is at least exp(lowest).
template <class T>
INLINE T shifted(T x, T top, T lowest) { return exp(at_least(x - (top > T(-INFINITE) ? top : T(0)), lowest)); }

// The largest of term(0) ... term(count - 1), leaving out nans.
template <class T, class Term>
INLINE T largest(Index count, Term term) {
    T top = T(-INFINITE);
#pragma unroll 8
    for (Index at = 0; at < count; at++) top = fmax(top, term(at));
    return top;
}

KERNEL copy_words(const void* from, Index count, void* into) {
    Index at = own_number();
    if (at < count) static_cast<unsigned*>(into)[at] = static_cast<const unsigned*>(from)[at];
}

KERNEL add_floats(const float* one, const float* other, Index count, float* into) {
    Index at = own_number();
    if (at < count) into[at] = one[at] + other[at];
}
