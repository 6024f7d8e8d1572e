// The steps of `plan.py`, on (units, rows) logs in float64. A nan rises to the output, and the host does its row again.

INLINE double unless_infinite(double log_value) { return log_value < INFINITE ? log_value : UNDEFINED; }

// As (leaves, 6) and (pieces, 5) have them.
struct Density { double knot, y, slope, log_peak, low, high; };
struct Piece { double start, knot, y, slope, bend; };

// The piece that holds x, among a spline's `count`.
INLINE Piece piece_at(double x, const double* pieces, int count) {
    const int size = sizeof(Piece) / sizeof(double);
    return reinterpret_cast<const Piece*>(pieces)[count_up_to(x, pieces + size, count - 1, size)];
}

KERNEL read_densities(const Index* units, const Index* variables, const Index* splines, const Index* shapes,
                      const double* table, const Index* offsets, const double* pieces,
                      const double* columns, const double* masses, int rows, double* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    Density own = reinterpret_cast<const Density*>(table)[leaf];
    double x = columns[variables[leaf] * rows + row];
    double& result = values[units[leaf] * rows + row];
    if (!(fabs(x) < INFINITE)) {
        result = isnan(x) ? unless_infinite(masses[units[leaf]]) : UNDEFINED;
        return;
    }
    if (x < own.low || x >= own.high || own.log_peak == -INFINITE) {
        result = -INFINITE;
        return;
    }
    double g = x, log_value = own.log_peak;
    Index spline = splines[leaf];
    if (spline != NO_SPLINE) {
        Piece piece = piece_at(x, pieces + 5 * offsets[spline], offsets[spline + 1] - offsets[spline]);
        double t = x - piece.knot;
        double shrink = 1 / (1 + piece.bend * t);
        g = piece.y + piece.slope * shrink * t;
        log_value += log(piece.slope * shrink * shrink);
    }
    double u = own.y + own.slope * (g - own.knot);
    if (shapes[leaf] == NORMAL) log_value -= 0.5 * u * u;
    if (shapes[leaf] == T3) log_value -= 2 * log1p(u * u / 3);
    result = fabs(log_value) < INFINITE ? log_value : UNDEFINED;  // a square may have overflowed
}

KERNEL read_tables(const Index* units, const Index* variables, const Index* offsets, const double* logs,
                   const double* columns, const double* masses, int rows, double* values) {
    auto [leaf, row] = own_cell(rows);
    if (row >= rows) return;
    double state = columns[variables[leaf] * rows + row];
    double log_value = isnan(state) ? masses[units[leaf]] : -INFINITE;
    if (state >= 0 && state < offsets[leaf + 1] - offsets[leaf]) log_value = logs[offsets[leaf] + Index(state)];
    values[units[leaf] * rows + row] = unless_infinite(log_value);
}

KERNEL read_given(const Index* units, const double* logs, int rows, double* values) {
    auto [leaf, row] = own_cell(rows);
    if (row < rows) values[units[leaf] * rows + row] = unless_infinite(logs[leaf * rows + row]);
}

// The log of the sum of exp(term(0)) ... exp(term(count - 1)).
template <class Term>
INLINE double log_sum(Index count, Term term) {
    double top = largest<double>(count, term), total = 0;
    for (Index at = 0; at < count; at++) total += shifted(term(at), top, -INFINITE);
    return log(total) + top;
}

KERNEL evaluate_sums(Index first, const Index* offsets, const Index* inputs, const double* logs, int rows, double* values) {
    Cell cell = own_cell(rows);
    if (cell.row >= rows) return;
    Index start = offsets[cell.item];
    auto term = [&](Index at) { return logs[start + at] + values[inputs[start + at] * rows + cell.row]; };
    values[(first + cell.item) * rows + cell.row] = log_sum(offsets[cell.item + 1] - start, term);
}

KERNEL evaluate_products(Index first, const Index* offsets, const Index* inputs, int rows, double* values) {
    auto [unit, row] = own_cell(rows);
    if (row >= rows) return;
    double total = 0, lost = 0;  // what rounding has dropped, or thousands of factors would cost digits (Knuth's two-sum)
    for (Index edge = offsets[unit]; edge < offsets[unit + 1]; edge++) {
        double term = values[inputs[edge] * rows + row], sum = total + term, taken = sum - total;
        lost += (total - (sum - taken)) + (term - taken);
        total = sum;
    }
    values[(first + unit) * rows + row] = isnan(lost) ? total : total + lost;
}

// A dense sum below `trusted` may have lost terms to underflow, and is done again in logs. With the shift -inf it is
// rightly 0.
INLINE double log_of_dense(const Group<double>& group, bool is_tucker, int output, int row, double sum, double shift, double trusted) {
    if (!(sum < trusted && shift > -INFINITE)) return log(sum) + shift;
    int terms = is_tucker ? group.lefts * group.rights : group.lefts;
    return log_sum(terms, [&](int at) {
        int i = is_tucker ? at / group.rights : at, j = is_tucker ? at % group.rights : at;
        return log(group.weights[Index(output) * terms + at]) + group.of_left(i, row) + group.of_right(j, row);
    });
}

// `room` is (groups, lefts + rights, rows).
KERNEL evaluate_tucker(Index first, const Index* left, const Index* right, const double* weights, int outputs, int lefts,
                       int rights, double trusted, int rows, double* values, double* room) {
    __shared__ Stage<double> stage;
    Cell cell = own_cell(rows);
    Index at = cell.item;
    Group<double> group{weights + at * outputs * lefts * rights, left + at * lefts, right + at * rights, outputs, lefts, rights, values, rows};
    tucker_sums(stage, group, cell.row, -INFINITE, room + at * (lefts + rights) * rows, [&](int output, int row, double sum, double shift) {
        values[(first + at * outputs + output) * rows + row] = log_of_dense(group, true, output, row, sum, shift, trusted);
    });
}

KERNEL evaluate_hidden(Index first, const Index* left, const Index* right, const double* weights, int outputs, int size,
                       double trusted, int rows, double* values) {
    __shared__ Stage<double> stage;
    Index at = blockIdx.x / tiles(outputs, rows);
    Group<double> group{weights + at * outputs * size, left + at * size, right + at * size, outputs, size, size, values, rows};
    auto finish = [&](int output, int row, double sum, double shift) {
        values[(first + at * outputs + output) * rows + row] = log_of_dense(group, false, output, row, sum, shift, trusted);
    };
    hidden_sums(stage, group, blockIdx.x % tiles(outputs, rows), -INFINITE, KeepNothing(), finish);
}
