// Kernels that work on many arrays at once. A table lists them, and there is a thread for each value of each entry.

struct Entry {
    float* arrays[4];
    int start;  // its first thread
    float terms[5];
};

// This thread's entry: the last that starts at or before it.
__device__ inline const Entry& own_entry(const void* table, int entries) {
    const Entry* first = (const Entry*)table;
    while (entries > 1) {
        const int half = entries / 2;
        if (first[half].start <= thread_index()) first += half;
        entries -= half;
    }
    return *first;
}

// A parameter without a gradient still decays.
__device__ inline float decayed(const float* gradient, float decay, const float* value, int i) {
    return (gradient ? gradient[i] : 0) + decay * value[i];
}

KERNEL sgd(int count, const void* table, int entries) {
    if (thread_index() >= count) return;
    const Entry& entry = own_entry(table, entries);
    const int i = thread_index() - entry.start;
    float *value = entry.arrays[0], *gradient = entry.arrays[1], *velocity = entry.arrays[2];
    const float rate = entry.terms[0], decay = entry.terms[1], momentum = entry.terms[2];
    velocity[i] = momentum * velocity[i] + decayed(gradient, decay, value, i);
    value[i] -= rate * velocity[i];
}

// `fresh` and `square_fresh` are 1 - beta1 and 1 - beta2, which float32 would not get accurately from the betas.
KERNEL adam(int count, const void* table, int entries) {
    if (thread_index() >= count) return;
    const Entry& entry = own_entry(table, entries);
    const int i = thread_index() - entry.start;
    const auto [value, gradient, m, v] = entry.arrays;
    const auto [rate, decay, fresh, square_fresh, epsilon] = entry.terms;
    const float g = decayed(gradient, decay, value, i);
    m[i] += fresh * (g - m[i]);
    v[i] += square_fresh * (g * g - v[i]);
    value[i] -= rate * m[i] / (sqrtf(v[i]) + epsilon);
}

// Each entry is a target and a source.
KERNEL accumulate(int count, const void* table, int entries, float gain, float decay) {
    if (thread_index() >= count) return;
    const Entry& entry = own_entry(table, entries);
    const int i = thread_index() - entry.start;
    float *target = entry.arrays[0], *source = entry.arrays[1];
    target[i] += gain * source[i] - decay * target[i];
}

// Sets `found` if any value is infinite or NaN, for both of which x - x is NaN.
KERNEL find_infinite(int count, const void* table, int entries, float* found) {
    if (thread_index() >= count) return;
    const Entry& entry = own_entry(table, entries);
    const float x = entry.arrays[0][thread_index() - entry.start];
    if (x - x != 0) *found = 1;
}
