// The steps of `backends/training_updates.py` and `training_gaussians.py`.

// Takes in a gradient, and gives the change to its parameter.
template <class T>
INLINE T adam_change(T gradient, T& momentum, T& energy, T rate) {
    momentum = momentum * T(MOMENTUM_DECAY) + gradient;
    energy = energy * T(ENERGY_DECAY) + gradient * gradient;
    return momentum / (sqrt(energy) + T(ADAM_EPSILON)) * rate;
}

// Stores weight(at) for all of a distribution's outcomes, over their total.
template <class Weight>
INLINE void normalize(float* weights, int outcomes, float* partial, Weight weight) {
    float total = 0;
    for (int at = threadIdx.x; at < outcomes; at += THREADS) total += weights[at] = weight(at);
    total = at_least<float>(block_sum(total, partial), TINY);
    for (int at = threadIdx.x; at < outcomes; at += THREADS) weights[at] /= total;
}

// These two have a block for each distribution. `even_stride` is 0 if they all share one `even`.
KERNEL em_step(float* weights, int outcomes, const float* even, int even_stride, const float* statistics, float weight,
               float* counts, float remembered, float prior) {
    __shared__ float partial[THREADS];
    Index start = Index(blockIdx.x) * outcomes;
    even += Index(blockIdx.x) * even_stride;
    normalize(weights + start, outcomes, partial, [&](int at) {
        float count = counts[start + at] = counts[start + at] * remembered + weight * statistics[start + at];
        return even[at] > 0 ? count + prior * even[at] : 0.0f;
    });
}

KERNEL adam_step(float* weights, int outcomes, const float* even, int even_stride, const float* statistics, float weight,
                 float* momentum, float* energy, float rate) {
    __shared__ float partial[THREADS];
    Index start = Index(blockIdx.x) * outcomes;
    even += Index(blockIdx.x) * even_stride;
    float total = 0;
    for (int at = threadIdx.x; at < outcomes; at += THREADS) total += statistics[start + at];
    total = block_sum(total, partial);
    normalize(weights + start, outcomes, partial, [&](int outcome) {
        Index at = start + outcome;
        float gradient = (statistics[at] - weights[at] * total) * weight;
        return weights[at] * exp(adam_change(gradient, momentum[at], energy[at], rate)) + float(LEAST_WEIGHT) * even[outcome];
    });
}

KERNEL logs_of_weights(const float* weights, Index count, float* logs) {
    Index at = own_number();
    if (at < count) logs[at] = weights[at] > 0 ? log(at_least<float>(weights[at], SMALLEST)) : float(LOG_ZERO);
}

KERNEL gaussian_bells(const double* means, const double* stds, Index leaves, float* mean, float* slope, float* peak) {
    Index leaf = own_number();
    if (leaf >= leaves) return;
    mean[leaf] = means[leaf];
    slope[leaf] = sqrt(0.5) / stds[leaf];
    peak[leaf] = LOG_NORMAL - log(stds[leaf]);
}

// `moments` is (3, leaves), and Adam's arrays are (2, leaves).
KERNEL gaussians_adam(double* mean, double* std, const double* narrowest, Index leaves, const float* moments, float weight,
                      float* momentum, float* energy, float rate) {
    Index leaf = own_number(), second = leaves + leaf;
    if (leaf >= leaves) return;
    float move = adam_change(weight * moments[second], momentum[leaf], energy[leaf], rate);
    float stretch = adam_change(weight * (moments[2 * leaves + leaf] - moments[leaf]), momentum[second], energy[second], rate);
    mean[leaf] += std[leaf] * move;
    std[leaf] = at_least(std[leaf] * exp(stretch), narrowest[leaf]);
}

// A block for each variable, which has `each` leaves.
KERNEL gaussians_em(double* mean, double* std, const double* narrowest, int each, const float* moments, double weight,
                    double* counts, double* squares, double remembered, double prior) {
    __shared__ double partial[THREADS];
    Index leaves = Index(gridDim.x) * each, start = Index(blockIdx.x) * each;
    double all_counts = 0, all_logs = 0;
    for (Index leaf = start + threadIdx.x; leaf < start + each; leaf += THREADS) {
        double added = weight * moments[leaf], first = weight * moments[leaves + leaf], second = weight * moments[2 * leaves + leaf];
        double count = counts[leaf] = remembered * counts[leaf] + added + LEAST_COUNT;
        double shift = std[leaf] * first / count;
        squares[leaf] = at_least(remembered * squares[leaf] + std[leaf] * std[leaf] * second - count * shift * shift, 0.0);
        double least = std[leaf] = at_least(FLOAT32_WIDTH * fabs(mean[leaf]), narrowest[leaf]);  // waits there for the new one
        mean[leaf] += shift;
        all_counts += count;
        all_logs += count * log(at_least(squares[leaf] / count, least * least));
    }
    all_counts = block_sum(all_counts, partial);
    double usual = exp(block_sum(all_logs, partial) / all_counts);
    for (Index leaf = start + threadIdx.x; leaf < start + each; leaf += THREADS) {
        double variance = (squares[leaf] + prior * usual) / (counts[leaf] + prior - 1);
        std[leaf] = at_least(sqrt(variance * (1 + WIDENING / (counts[leaf] + WIDENING_ROWS))), std[leaf]);
    }
}
