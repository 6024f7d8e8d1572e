// The loops of `backends/training_splines.py`, which has the formulas. A thread has one leaf, in float64.

// One leaf's column of a (4 * bins + 4, leaves) array.
struct Parameters {
    double* own;
    Index leaves;
    int bins;

    INLINE double& operator[](int row) const { return own[row * leaves]; }
    INLINE double& width(int k) const { return (*this)[SHAPE + k]; }
    INLINE double& height(int k) const { return (*this)[SHAPE + bins + k]; }
    INLINE double& slope(int k) const { return (*this)[SHAPE + 2 * bins + k]; }
    INLINE double& odds(int k) const { return (*this)[SHAPE + 3 * bins + 1 + k]; }
    INLINE int middle() const { return (bins + 1) / 2; }  // the knot that MIDDLE_X and MIDDLE_Y place
};

INLINE double width_of(const Parameters& logs, int k) { return exp(logs.width(k) + logs[SCALE]); }
INLINE double slope_of(const Parameters& logs, int k) { return exp(logs.slope(k) - logs[SCALE]); }

struct Bin { double width, height, first, last, odds; };  // the first and the last slope

INLINE Bin bin_of(const Parameters& logs, int k) {
    return {width_of(logs, k), exp(logs.height(k)), slope_of(logs, k), slope_of(logs, k + 1), exp(logs.odds(k))};
}

KERNEL spline_pieces(double* parameters, Index leaves, int bins, float* all_starts, float* all_formulas) {
    Index leaf = own_number();
    if (leaf >= leaves) return;
    Parameters logs{parameters + leaf, leaves, bins};
    float* starts = all_starts + leaf * (2 * bins + 1);
    Formula* formulas = reinterpret_cast<Formula*>(all_formulas) + leaf * (2 * bins + 2);
    double x = logs[MIDDLE_X], y = logs[MIDDLE_Y], arriving = 0;
    for (int k = 0; k < logs.middle(); k++) {
        x -= width_of(logs, k);
        y -= exp(logs.height(k));
    }
    for (int k = 0; k <= bins; k++) {
        starts[2 * k] = x;
        formulas[2 * k] = {float(x), float(y), float(slope_of(logs, k)), float(arriving)};
        formulas[2 * k + 1] = formulas[2 * k];
        formulas[2 * k + 1].bend = 0;
        if (k == bins) break;
        auto [width, height, first, last, odds] = bin_of(logs, k);
        double mean = sqrt(first * last), after = width / (1 + odds), before = odds * after;
        starts[2 * k + 1] = x + before;
        formulas[2 * k + 1].bend = (first + mean / odds) / height - 1 / before;
        arriving = 1 / after - (last + mean * odds) / height;
        x += width;
        y += height;
    }
}

// As `Bins.chain`, from one leaf's (pieces, 5) sums.
INLINE void chain(const Parameters& logs, const float* sums, const Parameters& gradient) {
    enum { X, Y, SLOPE, BEND };
    auto by_piece = [&](int piece, int column) { return double(sums[piece * SPLINE_SUMS + column]); };
    auto by_knot = [&](int k, int column) { return by_piece(2 * k, column) + by_piece(2 * k + 1, column); };
    double all_x = 0, all_y = 0, before_x = 0, before_y = 0, by_scale = 0;
    for (int k = 0; k <= logs.bins; k++) {
        all_x += by_knot(k, X);
        all_y += by_knot(k, Y);
        gradient.slope(k) = by_knot(k, SLOPE);
    }
    for (int k = 0; k < logs.bins; k++) {
        auto [width, height, first, last, odds] = bin_of(logs, k);
        double leaving = by_piece(2 * k + 1, BEND), arriving = by_piece(2 * k + 2, BEND);
        double mean = sqrt(first * last) / height;
        double by_mean = (leaving / odds - arriving * odds) * mean;
        double by_first = leaving * first / height, by_last = -arriving * last / height;
        gradient.slope(k) += by_first + by_mean / 2;
        gradient.slope(k + 1) += by_last + by_mean / 2;
        before_x += by_knot(k, X);
        before_y += by_knot(k, Y);
        bool is_right = k >= logs.middle();
        gradient.width(k) = width * (is_right * all_x - before_x) + (leaving / odds - arriving) * (1 + odds) / width;
        gradient.height(k) = height * (is_right * all_y - before_y) - (by_first + by_last + by_mean);
        gradient.odds(k) = (leaving / odds + arriving * odds) * (1 / width - mean);
        by_scale += gradient.width(k) - gradient.slope(k);
    }
    gradient[MIDDLE_X] = all_x;
    gradient[MIDDLE_Y] = all_y;
    gradient[SCALE] = by_scale - gradient.slope(logs.bins);
}

// `room` has the shape of the parameters.
KERNEL spline_step(double* parameters, const double* starts, const double* lowest_scale, double prior, Index leaves, int bins,
                   const float* statistics, double weight, double* momentum, double* energy, double rate, double* room) {
    Index leaf = own_number();
    if (leaf >= leaves) return;
    Parameters logs{parameters + leaf, leaves, bins}, gradient{room + leaf, leaves, bins};
    chain(logs, statistics + leaf * (2 * bins + 2) * SPLINE_SUMS, gradient);
    double scale = exp(logs[SCALE]);
    for (int row = 0; row < 4 * bins + 4; row++) {
        Index at = row * leaves + leaf;
        double pull = row < SCALE ? 0.0 : logs[row] - starts[at];
        if (row == SCALE) pull = clipped(pull, -MAX_SCALE_PULL, MAX_SCALE_PULL);
        double unit = row == MIDDLE_X ? scale : 1.0;
        double change = adam_change((weight * gradient[row] - prior * pull) * unit, momentum[at], energy[at], rate);
        if (bins || row == MIDDLE_X || row == SCALE) logs[row] += change * unit;
        if (row == SCALE) logs[row] = at_least(logs[row], lowest_scale[leaf]);
        if (row >= SHAPE) logs[row] = clipped(logs[row], starts[at] - MAX_DRIFT, starts[at] + MAX_DRIFT);
    }
}
