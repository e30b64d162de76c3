// What surrounds the matrix product of a convolution. Patches are (output pixel, group, tap, channel in the group).

__device__ inline long long patch_start(int pixel, int channel, int channels, int depth, Window window) {
    return ((long long)pixel * channels + channel / depth * depth) * window.area() + channel % depth;
}

// A thread for each channel of x at each output position; `grid` has that shape. Patches are float32 or float16.
KERNEL unfold(int count, Tensor x, Tensor grid, Window window, int depth, float gain, int halves, void* patches) {
    if (thread_index() >= count) return;
    const Place at = grid.place(thread_index());
    long long index = patch_start(at.pixel, at.channel, x.channels, depth, window);
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++, index += depth) {
            const int down = window.y.seen(at.y, i), across = window.x.seen(at.x, j);
            const float value = x.has(down, across) ? gain * x(at.row, down, across, at.channel) : 0;
            if (halves) {
                ((unsigned short*)patches)[index] = half_bits(value);
            } else {
                ((float*)patches)[index] = value;
            }
        }
    }
}

// The gradient of `unfold`. A thread for each value of dx gathers its terms, so nothing needs an atomic add.
KERNEL fold(int count, const float* patches, Tensor grid, Window window, int depth, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    float sum = 0;
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seeing(at.y, i), across = window.x.seeing(at.x, j);
            if (!grid.has(down, across)) continue;
            const int pixel = grid.pixel(at.row, down, across), tap = i * window.x.size + j;
            sum += patches[patch_start(pixel, at.channel, dx.channels, depth, window) + tap * depth];
        }
    }
    dx[at] = sum;
}

// Batch norm, bias, activation and residual in one pass. A thread for each value of y, which may be `sums` itself.
KERNEL finish(int count, Tensor sums, const float* scale, const float* bias, Activation activation,
              Tensor residual, Activation after, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    const float value = activate(activation, sums[at] * scale[at.channel] + bias[at.channel]);
    y[at] = residual.data ? activate(after, value + residual[at]) : value;
}

// The same with a 2x2 maximum in place of the residual. The activation rises, so it can come last.
KERNEL finish_pooled(int count, Tensor sums, const float* scale, const float* bias, Activation activation, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    float best = 0;
    for (int cell = 0; cell < 4; cell++) {
        const float value = sums(at.row, 2 * at.y + cell / 2, 2 * at.x + cell % 2, at.channel) * scale[at.channel];
        best = cell ? larger(best, value) : value;
    }
    y[at] = activate(activation, best + bias[at.channel]);
}
