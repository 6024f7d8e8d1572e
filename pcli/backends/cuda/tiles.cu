// Matrix products through shared memory, and the sums of dense layers, which evaluation and training both take.
//
// The factors are functions, so that a gather, an exponential or an outer product happens on the way into the tile.

constexpr int WARP = 32;
constexpr int DEPTH = WARP;                    // the terms that are staged at once: a warp reads one line of them
constexpr int DOWN = HEIGHT * WARP / THREADS;  // a thread keeps DOWN x ACROSS sums in its registers
constexpr int ACROSS = THREADS / WARP;
constexpr int IN_FLIGHT = 8;  // numbers that a thread asks memory for before it waits: a narrow layer has no other warps to run

// The padding spreads a column over the banks, and keeps the lines of `a` on 16 bytes.
template <class T>
struct alignas(16) Stage {
    T a[DEPTH][HEIGHT + 4];
    T b[DEPTH][THREADS + 1];
};

// The axis along which a factor's numbers lie side by side in memory, and so the one along which a warp reads them.
enum Along { TERMS, LINES };

struct KeepNothing {
    INLINE void operator()(int, int, double) const {}
};

INLINE int tiles(int height, int width) { return parts(height, HEIGHT) * parts(width, THREADS); }

// HEIGHT x THREADS entries of a product, which one block adds up. All its threads make every call.
template <class T>
struct Tile {
    Stage<T>& stage;
    int top, left;      // its corner
    int height, width;  // of what lies within the product
    T sums[DOWN][ACROSS];

    // One of the `tiles` of a product of this size, counted line by line.
    INLINE Tile(Stage<T>& shared, int number, int whole_height, int whole_width) : stage(shared), sums{} {
        top = number / parts(whole_width, THREADS) * HEIGHT;
        left = number % parts(whole_width, THREADS) * THREADS;
        height = min(HEIGHT, whole_height - top);
        width = min(THREADS, whole_width - left);
    }

    // Adds a(m, k) * b(k, n) to entry (m, n), for every k below `terms`. It shows keep(k, n, b(k, n)) each of those once.
    // Along LINES, a thread asks for b only in the column whose entries `each` will give it.
    template <Along OF_A, Along OF_B, class A, class B, class Keep = KeepNothing>
    INLINE void add(int terms, A a, B b, Keep keep = {}) {
        int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        for (int start = 0; start < terms; start += DEPTH) {
            int depth = min(DEPTH, terms - start);
            auto of_a = [&](int k, int m) { return a(top + m, start + k); };
            auto of_b = [&](int k, int n) { return b(start + k, left + n); };
            fill<OF_A, HEIGHT>(depth, height, of_a, [&](int k, int m, T number) { stage.a[k][m] = number; });
            fill<OF_B, THREADS>(depth, width, of_b, [&](int k, int n, T number) {
                stage.b[k][n] = number;
                keep(start + k, left + n, number);
            });
            __syncthreads();
            if (warp * DOWN < height) {
#pragma unroll 2
                for (int k = 0; k < depth; k++) {
#pragma unroll
                    for (int m = 0; m < DOWN; m++) {
#pragma unroll
                        for (int n = 0; n < ACROSS; n++) sums[m][n] += stage.a[k][warp * DOWN + m] * stage.b[k][n * WARP + lane];
                    }
                }
            }
            __syncthreads();
        }
    }

    // Calls use(m, n, sum) for every entry. They go through the stage, so that `use` is compiled once, and not for
    // each register.
    template <class Use>
    INLINE void each(Use use) {
        static_assert(HEIGHT <= DEPTH, "the stage must hold the tile");
        int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
#pragma unroll
        for (int m = 0; m < DOWN; m++) {
#pragma unroll
            for (int n = 0; n < ACROSS; n++) stage.b[warp * DOWN + m][n * WARP + lane] = sums[m][n];
        }
        __syncthreads();
        if (int(threadIdx.x) < width) {
            for (int m = 0; m < height; m++) use(top + m, left + int(threadIdx.x), stage.b[m][threadIdx.x]);
        }
        __syncthreads();
    }

    // Calls put(k, line, get(k, line)) for so many terms and lines, of which there is room for `ROOM`. The rest of the
    // stage may hold anything, as it only goes into entries that nobody uses.
    template <Along ALONG, int ROOM, class Get, class Put>
    INLINE void fill(int terms, int lines, Get get, Put put) {
        constexpr int SIDE = ALONG == TERMS ? DEPTH : ROOM, STRIDE = THREADS / SIDE;
        int fixed = threadIdx.x % SIDE, end = ALONG == TERMS ? lines : terms;
        if (fixed >= (ALONG == TERMS ? terms : lines)) return;
        for (int start = threadIdx.x / SIDE; start < end; start += IN_FLIGHT * STRIDE) {
            T found[IN_FLIGHT];
#pragma unroll
            for (int at = 0; at < IN_FLIGHT; at++) {  // neither a branch nor a store comes between these loads
                int moving = min(start + at * STRIDE, end - 1);
                found[at] = ALONG == TERMS ? get(fixed, moving) : get(moving, fixed);
            }
#pragma unroll
            for (int at = 0; at < IN_FLIGHT; at++) {
                int moving = start + at * STRIDE;
                if (moving < end) ALONG == TERMS ? put(fixed, moving, found[at]) : put(moving, fixed, found[at]);
            }
        }
    }
};

// One group of a dense layer, and the (units, rows) logs that it reads.
template <class T>
struct Group {
    const T* weights;    // (outputs, lefts, rights), or in a hidden tree (outputs, lefts)
    const Index* left;   // (lefts,) units
    const Index* right;  // (rights,) units
    int outputs, lefts, rights;
    const T* values;
    Index rows;

    INLINE T of_left(Index i, int row) const { return values[left[i] * rows + row]; }
    INLINE T of_right(Index j, int row) const { return values[right[j] * rows + row]; }
};

// Both functions below end in finish(output, row, sum, shift), where log(sum) + shift is the unit's log. An input counts
// as at least exp(lowest) of the largest. A thread finishes the row whose shift it has found.

// All the outputs of a Tucker group, at the rows of one tile. The shifted inputs are left in (lefts + rights, rows).
template <class T, class Finish>
INLINE void tucker_sums(Stage<T>& stage, const Group<T>& group, int own_row, T lowest, T* inputs, Finish finish) {
    Index rows = group.rows;
    int lefts = group.lefts, rights = group.rights;
    T* a = inputs;
    T* b = inputs + lefts * rows;
    T shift = 0;
    if (own_row < rows) {
        T left = largest<T>(lefts, [&](Index i) { return group.of_left(i, own_row); });
        T right = largest<T>(rights, [&](Index j) { return group.of_right(j, own_row); });
        for (int i = 0; i < lefts; i++) a[i * rows + own_row] = shifted(group.of_left(i, own_row), left, lowest);
        for (int j = 0; j < rights; j++) b[j * rows + own_row] = shifted(group.of_right(j, own_row), right, lowest);
        shift = left + right;
    }
    for (int number = own_row / THREADS; number < tiles(group.outputs, rows); number += parts(rows, THREADS)) {
        Tile<T> tile(stage, number, group.outputs, rows);
        for (int i = 0; i < lefts; i++) {
            T factor = own_row < rows ? a[i * rows + own_row] : T(0);
            tile.template add<TERMS, LINES>(
                rights,
                [&](int output, int j) { return group.weights[(Index(output) * lefts + i) * rights + j]; },
                [&](int j, int row) { return factor * b[j * rows + row]; });
        }
        tile.each([&](int output, int row, T sum) { finish(output, row, sum, shift); });
    }
}

// One of the (outputs, rows) tiles of a hidden tree's group. The first line of tiles calls keep(i, row, product).
template <class T, class Keep, class Finish>
INLINE void hidden_sums(Stage<T>& stage, const Group<T>& group, int number, T lowest, Keep keep, Finish finish) {
    Tile<T> tile(stage, number, group.outputs, group.rows);
    auto log_product = [&](Index i, int row) { return group.of_left(i, row) + group.of_right(i, row); };
    int own_row = tile.left + threadIdx.x;
    T shift = largest<T>(own_row < group.rows ? group.lefts : 0, [&](Index i) { return log_product(i, own_row); });
    tile.template add<TERMS, LINES>(
        group.lefts,
        [&](int output, int i) { return group.weights[Index(output) * group.lefts + i]; },
        [&](int i, int row) { return shifted(log_product(i, row), shift, lowest); },
        [&](int i, int row, T product) { if (tile.top == 0) keep(i, row, product); });
    tile.each([&](int output, int row, T sum) { finish(output, row, sum, shift); });
}
