// Batch normalisation, with the activation that follows it.
//
// A sum over pixels takes two stages. First a thread for each (part, channel) sums every `parts`-th pixel, and then
// `sum_parts` adds up the parts. The order is fixed, so a run repeats bit for bit.

// From (parts, columns) to (fewer, columns). A thread for each result.
KERNEL sum_parts(int count, const float* sums, int parts, int columns, float* fewer) {
    const unsigned index = thread_index();
    if (index >= count) return;
    float sum = 0;
    for (int i = index; i < parts * columns; i += count) sum += sums[i];
    fewer[index] = sum;
}

// `sums` is (part, channel).
KERNEL sum_channels(int count, float* sums, int parts, Tensor x) {
    const unsigned index = thread_index();
    if (index >= count) return;
    float sum = 0;
    for (int pixel = index / x.channels; pixel < x.pixels(); pixel += parts) sum += x(pixel, index % x.channels);
    sums[index] = sum;
}

// `sums` is (part, 2, channel): of d and of d squared, where d is the distance from the first pixel's value.
// That shift keeps the variance accurate when the mean is large.
KERNEL sum_moments(int count, float* sums, int parts, Tensor x) {
    const unsigned index = thread_index();
    if (index >= count) return;
    const int part = index / x.channels, channel = index % x.channels;
    float sum = 0, squares = 0;
    for (int pixel = part; pixel < x.pixels(); pixel += parts) {
        const float d = x(pixel, channel) - x(0, channel);
        sum += d;
        squares += d * d;
    }
    sums[2 * part * x.channels + channel] = sum;
    sums[(2 * part + 1) * x.channels + channel] = squares;
}

// Turns the totals of `sum_moments` into the mean and the unbiased variance. A thread for each channel.
KERNEL finish_moments(int count, Tensor x, float* sums) {
    const unsigned channel = thread_index();
    if (channel >= count) return;
    const float sum = sums[channel], mean = sum / x.pixels();
    sums[channel] = x(0, channel) + mean;
    sums[count + channel] = larger(sums[count + channel] - sum * mean, 0) / fmaxf(x.pixels() - 1, 1);
}

// A thread for each value of y.
KERNEL normalize(int count, Tensor x, const float* mean, const float* gain, const float* scale, const float* bias,
                 Activation activation, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    const int c = at.channel;
    y[at] = activate(activation, scale[c] * ((x[at] - mean[c]) * gain[c]) + bias[c]);
}

// `sums` is (part, 2, channel): the gradients of the scale and of the bias.
KERNEL sum_norm_gradients(int count, float* sums, int parts, Tensor x, Tensor dy, const float* mean,
                          const float* gain, const float* scale, const float* bias, Activation activation) {
    const unsigned index = thread_index();
    if (index >= count) return;
    const int part = index / x.channels, c = index % x.channels;
    float d_scale = 0, d_bias = 0;
    for (int pixel = part; pixel < x.pixels(); pixel += parts) {
        const float standard = (x(pixel, c) - mean[c]) * gain[c];
        const float dz = dy(pixel, c) * slope(activation, scale[c] * standard + bias[c]);
        d_scale += dz * standard;
        d_bias += dz;
    }
    sums[2 * part * x.channels + c] = d_scale;
    sums[(2 * part + 1) * x.channels + c] = d_bias;
}

// A thread for each value of dx. `sums` has the totals of `sum_norm_gradients`, if the mean and gain depend on x.
KERNEL normalize_gradient(int count, Tensor x, Tensor dy, const float* mean, const float* gain, const float* scale,
                          const float* bias, Activation activation, const float* sums, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    const int c = at.channel;
    const float standard = (x[at] - mean[c]) * gain[c];
    float dz = dy[at] * slope(activation, scale[c] * standard + bias[c]);
    if (sums) dz -= sums[x.channels + c] / x.pixels() + standard * sums[c] / fmaxf(x.pixels() - 1, 1);
    dx[at] = dz * scale[c] * gain[c];
}
