// The loops of `backends/training.py`, in float32.
//
// On the way down, an edge's amount goes to line places[edge] of `into`. That is its input's line of the shares, if no
// other edge leads there. Otherwise each edge has a line of its own, and `collect` adds those up.

// Edges `edges[offsets[t]:offsets[t + 1]]` lead to the unit targets[t].
KERNEL collect(const Index* targets, const Index* offsets, const Index* edges, const float* amounts, int rows, float* shares) {
    auto [target, row] = own_cell(rows);
    if (row >= rows) return;
    float total = 0;
    for (Index at = offsets[target]; at < offsets[target + 1]; at++) total += amounts[edges[at] * rows + row];
    shares[targets[target] * rows + row] += total;
}

KERNEL read_units(const Index* units, const float* values, int rows, float* lines) {
    auto [at, row] = own_cell(rows);
    if (row < rows) lines[at * rows + row] = values[units[at] * rows + row];
}

KERNEL write_units(const Index* units, const float* lines, int rows, float* values) {
    auto [at, row] = own_cell(rows);
    if (row < rows) values[units[at] * rows + row] = lines[at * rows + row];
}

// The grid has one item more than there are summed units, for the output.
KERNEL start_shares(const Index* summed, Index count, Index output, const float* of_output, int rows, float* shares) {
    auto [at, row] = own_cell(rows);
    if (row < rows) shares[(at < count ? summed[at] : output) * rows + row] = at < count ? 0.0f : of_output[row];
}

KERNEL products_up(const Index* inputs, int size, Index first, int rows, float* values) {
    auto [unit, row] = own_cell(rows);
    if (row >= rows) return;
    float total = 0;
    for (int at = 0; at < size; at++) total += values[inputs[unit * size + at] * rows + row];
    values[(first + unit) * rows + row] = total;
}

KERNEL products_down(int size, Index first, int rows, const float* shares, const Index* places, float* into) {
    auto [unit, row] = own_cell(rows);
    if (row >= rows) return;
    float share = shares[(first + unit) * rows + row];
    for (int at = 0; at < size; at++) into[places[unit * size + at] * rows + row] = share;
}

// `kept` is (sums, size + 1, rows): the shifted terms, and then 1 over their sum.
KERNEL sums_up(const float* log_weights, const Index* inputs, int size, Index first, int rows, float* values, float* kept) {
    Cell cell = own_cell(rows);
    if (cell.row >= rows) return;
    Index start = cell.item * size;
    float* own = kept + cell.item * (size + 1) * rows + cell.row;
    auto term = [&](Index at) { return log_weights[start + at] + values[inputs[start + at] * rows + cell.row]; };
    float top = largest<float>(size, term), total = 0;
    for (Index at = 0; at < size; at++) total += own[at * rows] = shifted<float>(term(at), top, LOWEST_SHIFT);
    own[Index(size) * rows] = 1 / total;
    values[(first + cell.item) * rows + cell.row] = log(total) + top;
}

// A block for each edge.
KERNEL sums_down(int size, Index first, int rows, const float* shares, const float* kept, float* counts,
                 const Index* places, float* into) {
    __shared__ float partial[THREADS];
    Index edge = blockIdx.x, unit = blockIdx.x / size;
    const float* terms = kept + (edge + unit) * rows;
    const float* inverses = kept + (unit * (size + 1) + size) * rows;
    float count = 0;
    for (int row = threadIdx.x; row < rows; row += THREADS) {
        float amount = terms[row] * inverses[row] * shares[(first + unit) * rows + row];
        count += into[places[edge] * rows + row] = amount > float(LOWEST_SHARE) ? amount : 0.0f;
    }
    count = block_sum(count, partial);
    if (threadIdx.x == 0) counts[edge] = count;
}

// A dense group's (outputs, rows) lines of the values or shares, and of 1 over its plain sums.
struct Outputs {
    float* own;
    float* inverses;
    Index rows;

    INLINE void operator()(int output, int row, float sum, float shift) const {
        sum += float(TINY);
        inverses[output * rows + row] = 1 / sum;
        own[output * rows + row] = log(sum) + shift;
    }

    // A share over its sum.
    INLINE float ratio(int output, int row) const {
        return own[output * rows + row] * inverses[output * rows + row] + float(LOWEST_SHARE);
    }
};

// `kept` is (groups, size + outputs, rows): the shifted products, and the inverses.
KERNEL hidden_up(const float* weights, const Index* left, const Index* right, int outputs, int size, Index first,
                 int rows, float* values, float* kept) {
    __shared__ Stage<float> stage;
    Index at = blockIdx.x / tiles(outputs, rows);
    Group<float> group{weights + at * outputs * size, left + at * size, right + at * size, outputs, size, size, values, rows};
    float* products = kept + at * (size + outputs) * rows;
    auto keep = [&](Index i, int row, float product) { products[i * rows + row] = product; };
    Outputs finish{values + (first + at * outputs) * rows, products + Index(size) * rows, rows};
    hidden_sums<float>(stage, group, blockIdx.x % tiles(outputs, rows), LOWEST_SHIFT, keep, finish);
}

// A group has a block for each tile of its (outputs, size) counts, and then of its inputs' (size, rows) amounts.
KERNEL hidden_down(const float* all_weights, int outputs, int size, Index first, int rows, float* shares, float* kept,
                   float* counts, const Index* left_places, float* left_into, const Index* right_places, float* right_into) {
    __shared__ Stage<float> stage;
    int counting = tiles(outputs, size), blocks = counting + tiles(size, rows);
    Index at = blockIdx.x / blocks;
    int number = blockIdx.x % blocks;
    const float* weights = all_weights + at * outputs * size;
    float* products = kept + at * (size + outputs) * rows;
    Outputs own{shares + (first + at * outputs) * rows, products + Index(size) * rows, rows};
    auto ratio = [&](int output, int row) { return own.ratio(output, row); };
    if (number < counting) {
        Tile<float> tile(stage, number, outputs, size);
        tile.add<TERMS, TERMS>(rows, ratio, [&](int row, Index i) { return products[i * rows + row]; });
        tile.each([&](Index output, int i, float sum) { counts[(at * outputs + output) * size + i] = sum * weights[output * size + i]; });
        return;
    }
    Tile<float> tile(stage, number - counting, size, rows);
    tile.add<LINES, LINES>(outputs, [&](int i, Index output) { return weights[output * size + i]; }, ratio);
    tile.each([&](Index i, int row, float sum) {
        float amount = sum * products[i * rows + row];
        left_into[left_places[at * size + i] * rows + row] = amount;
        right_into[right_places[at * size + i] * rows + row] = amount;
    });
}

// `kept` is (groups, lefts + rights + outputs, rows): the shifted inputs, and the inverses.
KERNEL tucker_up(const float* weights, const Index* left, const Index* right, int outputs, int lefts, int rights,
                 Index first, int rows, float* values, float* kept) {
    __shared__ Stage<float> stage;
    auto [at, row] = own_cell(rows);
    Group<float> group{weights + at * outputs * lefts * rights, left + at * lefts, right + at * rights, outputs, lefts, rights, values, rows};
    float* inputs = kept + at * (lefts + rights + outputs) * rows;
    Outputs finish{values + (first + at * outputs) * rows, inputs + Index(lefts + rights) * rows, rows};
    tucker_sums<float>(stage, group, row, LOWEST_SHIFT / 2, inputs, finish);
}

// One side of a Tucker group.
struct Side {
    int size;
    int stride;           // between its inputs' weights
    const float* inputs;  // (size, rows), shifted
    const Index* places;  // (size,)
    float* into;
};

// One of a side's (size, rows) tiles of amounts.
template <Along WEIGHTS>
INLINE void hand_to(const Side& side, const Side& other, Stage<float>& stage, int number, const float* weights, int outputs, const Outputs& own) {
    Index rows = own.rows;
    Tile<float> tile(stage, number, side.size, rows);
    int own_row = tile.left + threadIdx.x;
    for (int output = 0; output < outputs; output++) {
        const float* matrix = weights + Index(output) * side.size * other.size;
        float ratio = own_row < rows ? own.ratio(output, own_row) : 0.0f;
        tile.add<WEIGHTS, LINES>(
            other.size,
            [&](int i, int j) { return matrix[i * side.stride + j * other.stride]; },
            [&](int j, int row) { return ratio * other.inputs[j * rows + row]; });
    }
    tile.each([&](int i, int row, float sum) { side.into[side.places[i] * rows + row] = sum * side.inputs[i * rows + row]; });
}

// A group has a block for each tile of its (outputs, lefts * rights) counts, and then of each side's amounts.
KERNEL tucker_down(const float* all_weights, int outputs, int lefts, int rights, Index first, int rows, float* shares, float* kept,
                   float* counts, const Index* left_places, float* left_into, const Index* right_places, float* right_into) {
    __shared__ Stage<float> stage;
    __shared__ int left_of[THREADS], right_of[THREADS];  // of the tile's products, which saves a division for each row
    int size = lefts * rights, counting = tiles(outputs, size);
    int blocks = counting + tiles(lefts, rows) + tiles(rights, rows);
    Index at = blockIdx.x / blocks;
    int number = blockIdx.x % blocks;
    const float* weights = all_weights + at * outputs * size;
    float* inputs = kept + at * (lefts + rights + outputs) * rows;
    Side left{lefts, rights, inputs, left_places + at * lefts, left_into};
    Side right{rights, 1, inputs + Index(lefts) * rows, right_places + at * rights, right_into};
    Outputs own{shares + (first + at * outputs) * rows, inputs + Index(lefts + rights) * rows, rows};
    if (number >= counting + tiles(lefts, rows)) {
        hand_to<LINES>(right, left, stage, number - counting - tiles(lefts, rows), weights, outputs, own);
    } else if (number >= counting) {
        hand_to<TERMS>(left, right, stage, number - counting, weights, outputs, own);
    } else {
        Tile<float> tile(stage, number, outputs, size);
        left_of[threadIdx.x] = (tile.left + threadIdx.x) / rights;
        right_of[threadIdx.x] = (tile.left + threadIdx.x) % rights;
        __syncthreads();
        tile.add<TERMS, TERMS>(rows, [&](int output, int row) { return own.ratio(output, row); }, [&](int row, int product) {
            Index i = left_of[product - tile.left], j = right_of[product - tile.left];
            return left.inputs[i * rows + row] * right.inputs[j * rows + row];
        });
        tile.each([&](Index output, int product, float sum) {
            counts[(at * outputs + output) * size + product] = sum * weights[output * size + product];
        });
    }
}
