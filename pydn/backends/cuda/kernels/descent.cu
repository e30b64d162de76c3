// The optimisers. A thread for each value. A parameter without a gradient still decays.

KERNEL sgd(int count, float* value, const float* gradient, float* velocity, float rate, float decay, float momentum) {
    const unsigned i = thread_index();
    if (i >= count) return;
    velocity[i] = momentum * velocity[i] + ((gradient ? gradient[i] : 0) + decay * value[i]);
    value[i] -= rate * velocity[i];
}

// `fresh` and `square_fresh` are 1 - beta1 and 1 - beta2, which float32 would not get accurately from the betas.
KERNEL adam(int count, float* value, const float* gradient, float* m, float* v, float rate, float decay, float fresh,
            float square_fresh, float epsilon) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const float g = (gradient ? gradient[i] : 0) + decay * value[i];
    m[i] += fresh * (g - m[i]);
    v[i] += square_fresh * (g * g - v[i]);
    value[i] -= rate * m[i] / (sqrtf(v[i]) + epsilon);
}
