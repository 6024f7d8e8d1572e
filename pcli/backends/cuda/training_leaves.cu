// The loops of `backends/training_leaves.py`. A block's (variables, leaves) arrays are flat here, with `each` leaves on
// a variable, and a batch's arrays are (variables, rows).

// A block for each of the (rows, variables) rows. `pieces` is (5, all_pieces), and `totals` is (rows,).
KERNEL make_batch(const double* table, int variables, int rows, const Index* offsets, const double* pieces, Index all_pieces,
                  const double* centre, const double* scale, double farthest,
                  double* cells, double* raw, float* log_stretch, float* standard, float* present, double* totals) {
    __shared__ double partial[THREADS];
    Index row = blockIdx.x;
    double total = 0;
    for (Index variable = threadIdx.x; variable < variables; variable += THREADS) {
        double cell = table[row * variables + variable], image = cell, log_slope = 0;
        int count = offsets[variable + 1] - offsets[variable];
        if (count && !isnan(cell)) {
            const double* piece = pieces + offsets[variable];
            piece += count_up_to(cell, piece + 1, count - 1, 1);
            double x = piece[all_pieces], y = piece[2 * all_pieces], slope = piece[3 * all_pieces], bend = piece[4 * all_pieces];
            double divisor = 1 + bend * (cell - x);
            image = y + slope * (cell - x) / divisor;
            log_slope = log(slope / (divisor * divisor));
        }
        bool is_present = !isnan(image);
        double stretch = is_present ? log(scale[variable]) - log_slope : 0.0;
        Index at = variable * rows + row;
        cells[at] = cell;
        raw[at] = image;
        log_stretch[at] = stretch;
        standard[at] = is_present ? clipped((image - centre[variable]) / scale[variable], -farthest, farthest) : 0.0;
        present[at] = is_present;
        total += stretch;
    }
    total = block_sum(total, partial);
    if (threadIdx.x == 0) totals[row] = total;
}

// Where a leaf's column starts in a batch's arrays.
INLINE Index column_of(Index leaf, const Index* variables, int each, int rows) { return variables[unsigned(leaf) / each] * rows; }

KERNEL categoricals_up(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                       int rows, const float* logs, int states, float* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    Index cell = column_of(leaf, variables, each, rows) + row;
    float state = standard[cell];
    values[units[leaf] * rows + row] = present[cell] && state >= 0 && state < states ? logs[leaf * states + int(state)] : 0.0f;
}

// A variable has a block for each tile of its (each, states) counts, which are the shares times a one-hot matrix.
KERNEL categoricals_down(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                         int rows, int states, const float* shares, float* counts) {
    __shared__ Stage<float> stage;
    Index at = blockIdx.x / tiles(each, states), column = variables[at] * rows;
    Tile<float> tile(stage, blockIdx.x % tiles(each, states), each, states);
    tile.add<TERMS, TERMS>(
        rows,
        [&](int leaf, int row) { return shares[units[at * each + leaf] * rows + row]; },
        [&](int row, int state) { return (standard[column + row] == state) * present[column + row]; });
    tile.each([&](int leaf, int state, float sum) { counts[(at * each + leaf) * states + state] = sum; });
}

KERNEL gaussians_up(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                    int rows, const float* mean, const float* slope, const float* peak, float* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    Index cell = column_of(leaf, variables, each, rows) + row;
    float z = (standard[cell] - mean[leaf]) * slope[leaf];
    values[units[leaf] * rows + row] = present[cell] ? peak[leaf] - z * z : 0.0f;
}

// A block for each leaf. `moments` is (3, leaves).
KERNEL gaussians_down(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                      int rows, const float* mean, const float* slope, const float* shares, float* moments) {
    __shared__ float partial[THREADS];
    Index leaf = blockIdx.x, leaves = gridDim.x, column = column_of(leaf, variables, each, rows);
    float count = 0, first = 0, second = 0;
    for (int row = threadIdx.x; row < rows; row += THREADS) {
        float share = shares[units[leaf] * rows + row] * present[column + row];
        float z = (standard[column + row] - mean[leaf]) * slope[leaf];
        count += share;
        first += share * z;
        second += share * z * z;
    }
    count = block_sum(count, partial);
    first = block_sum(first, partial);
    second = block_sum(second, partial);
    if (threadIdx.x == 0) {
        moments[leaf] = count;
        moments[leaves + leaf] = sqrt(2.0f) * first;
        moments[2 * leaves + leaf] = 2 * second;
    }
}

KERNEL uniforms_up(const Index* units, const Index* variables, int each, const double* cells, const float* log_stretch,
                   int rows, const double* low, const double* high, const float* log_height, float* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    Index cell = column_of(leaf, variables, each, rows) + row;
    bool is_outside = cells[cell] < low[leaf] || cells[cell] >= high[leaf];
    float log_value = is_outside ? float(LOG_ZERO) : log_height[leaf] + log_stretch[cell];
    values[units[leaf] * rows + row] = isnan(cells[cell]) ? 0.0f : log_value;
}

// As (leaves, pieces, 4) has it.
struct alignas(16) Formula { float x, y, slope, bend; };

// `within` is (2, leaves), and is read only if the leaves are cut.
KERNEL splines_up(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                  int rows, const float* starts, const float* formulas, int pieces, int is_normal, const float* offset,
                  int is_cut, const double* within, Index leaves, const double* raw, float* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    Index cell = column_of(leaf, variables, each, rows) + row;
    int piece = count_up_to(standard[cell], starts + leaf * (pieces - 1), pieces - 1, 1);
    Formula own = reinterpret_cast<const Formula*>(formulas)[leaf * pieces + piece];
    float t = standard[cell] - own.x;
    float shrink = 1 / (1 + own.bend * t);
    float g = own.y + own.slope * shrink * t, slope = own.slope * shrink * shrink;
    float spread = 1 + g * g * (1.0f / 3);
    float log_value = is_normal ? log(slope) - 0.5f * g * g : log(slope / (spread * spread));
    log_value = fmin(fmax(log_value, float(is_normal ? LOWEST_NORMAL_LOG : -HIGHEST_LOG)), float(HIGHEST_LOG)) + offset[leaf];
    if (is_cut && (raw[cell] < within[leaf] || raw[cell] >= within[leaves + leaf])) log_value = LOG_ZERO;
    values[units[leaf] * rows + row] = present[cell] ? log_value : 0.0f;
}

constexpr int SPLINE_SUMS = 5;  // for each piece: the gradient by its x, y, log slope and bend, and its share

// A block for each leaf. Its threads each find one row's terms, and then each add up one of the (pieces, 5) sums.
KERNEL splines_down(const Index* units, const Index* variables, int each, const float* standard, const float* present,
                    int rows, const float* starts, const float* formulas, int pieces, int is_normal,
                    const float* shares, float* all_sums) {
    __shared__ float terms[THREADS][SPLINE_SUMS];
    __shared__ int piece_of[THREADS];  // or -1 for a row that is left out
    Index leaf = blockIdx.x, column = column_of(leaf, variables, each, rows);
    float* sums = all_sums + leaf * pieces * SPLINE_SUMS;
    for (int start = 0; start < rows; start += THREADS) {
        int row = start + threadIdx.x, piece = -1;
        float share = row < rows ? shares[units[leaf] * rows + row] * present[column + row] : 0.0f;
        if (share > float(NEGLIGIBLE_SHARE)) {
            piece = count_up_to(standard[column + row], starts + leaf * (pieces - 1), pieces - 1, 1);
            Formula own = reinterpret_cast<const Formula*>(formulas)[leaf * pieces + piece];
            float t = standard[column + row] - own.x;
            float shrink = 1 / at_least<float>(1 + own.bend * t, LEAST_DIVISOR);
            float u = t * shrink, g = own.y + own.slope * u;
            float by_y = share * (is_normal ? -g : -4 * g / (3 + g * g)), by_u = by_y * own.slope;
            float* found = terms[threadIdx.x];
            found[0] = (2 * share * own.bend - by_u * shrink) * shrink;
            found[1] = by_y;
            found[2] = by_u * u + share;
            found[3] = -(by_u * u + 2 * share) * u;
            found[4] = share;
        }
        piece_of[threadIdx.x] = piece;
        __syncthreads();
        for (int at = threadIdx.x; at < pieces * SPLINE_SUMS; at += THREADS) {
            float sum = start ? sums[at] : 0.0f;
            for (int other = 0; other < min(THREADS, rows - start); other++) {
                if (piece_of[other] == at / SPLINE_SUMS) sum += terms[other][at % SPLINE_SUMS];
            }
            sums[at] = sum;
        }
        __syncthreads();
    }
}
