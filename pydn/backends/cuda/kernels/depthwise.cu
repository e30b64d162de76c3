// Convolution of each channel by its own filter. Weights are (tap, channel).

// A thread for each value of y.
KERNEL depthwise(int count, Tensor x, const float* weights, Window window, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    float sum = 0;
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seen(at.y, i), across = window.x.seen(at.x, j);
            if (!x.has(down, across)) continue;
            sum += weights[(i * window.x.size + j) * x.channels + at.channel] * x(at.row, down, across, at.channel);
        }
    }
    y[at] = sum;
}

// A thread for each value of dx.
KERNEL depthwise_input_gradient(int count, Tensor dy, const float* weights, Window window, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    float sum = 0;
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seeing(at.y, i), across = window.x.seeing(at.x, j);
            if (!dy.has(down, across)) continue;
            sum += weights[(i * window.x.size + j) * dy.channels + at.channel] * dy(at.row, down, across, at.channel);
        }
    }
    dx[at] = sum;
}

// A thread for each of (part, tap, channel), which sums over every `parts`-th pixel of dy.
KERNEL depthwise_weight_gradient(int count, float* sums, int parts, Tensor x, Tensor dy, Window window) {
    const unsigned index = thread_index();
    if (index >= count) return;
    const int channel = index % x.channels, tap = index / x.channels % window.area();
    float sum = 0;
    for (int pixel = index / x.channels / window.area(); pixel < dy.pixels(); pixel += parts) {
        const Place at = dy.place(pixel * dy.channels + channel);
        const int down = window.y.seen(at.y, tap / window.x.size), across = window.x.seen(at.x, tap % window.x.size);
        if (x.has(down, across)) sum += dy[at] * x(at.row, down, across, channel);
    }
    sums[index] = sum;
}
