// Sampling's choice of one term at each visit to a sum. `masses` has every unit's log, and `units` count from the
// layer's first.

// The place of a term with the odds exp(term(place)), from a number in [0, 1). Rounding never picks an impossible one.
template <class Term>
INLINE Index draw(Index count, double uniform, Term term) {
    double top = largest<double>(count, term), total = 0;
    for (Index at = 0; at < count; at++) total += exp(term(at) - top);
    Index chosen = 0;
    double before = 0;
    for (Index at = 0; at < count && before <= uniform * total; at++) {
        double odds = exp(term(at) - top);
        if (odds > 0) chosen = at;
        before += odds;
    }
    return chosen;
}

// `chosen` is (visits, 1) units.
KERNEL choose_in_sums(const Index* offsets, const Index* inputs, const double* logs, const double* masses,
                      const Index* units, const double* uniforms, Index visits, Index* chosen) {
    Index visit = own_number();
    if (visit >= visits) return;
    Index start = offsets[units[visit]];
    auto term = [&](Index at) { return logs[start + at] + masses[inputs[start + at]]; };
    chosen[visit] = inputs[start + draw(offsets[units[visit] + 1] - start, uniforms[visit], term)];
}

// `logs` are the weights', and `chosen` is (visits, 2) units.
KERNEL choose_in_groups(const Index* left, const Index* right, const double* logs, int outputs, int lefts, int rights,
                        int is_tucker, const double* masses,
                        const Index* units, const double* uniforms, Index visits, Index* chosen) {
    Index visit = own_number();
    if (visit >= visits) return;
    Index unit = units[visit], group = unit / outputs;
    int terms = is_tucker ? lefts * rights : lefts;
    auto left_of = [&](int at) { return left[group * lefts + (is_tucker ? at / rights : at)]; };
    auto right_of = [&](int at) { return right[group * rights + (is_tucker ? at % rights : at)]; };
    auto term = [&](int at) { return logs[unit * terms + at] + (masses[left_of(at)] + masses[right_of(at)]); };
    int place = draw(terms, uniforms[visit], term);
    chosen[2 * visit] = left_of(place);
    chosen[2 * visit + 1] = right_of(place);
}
