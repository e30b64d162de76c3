// Maxima over windows, sums over neighbouring channels, and upsampling.

// A thread for each value of y.
KERNEL max_pool(int count, Tensor x, Window window, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    float best = __int_as_float(0xff800000);  // minus infinity
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seen(at.y, i), across = window.x.seen(at.x, j);
            if (x.has(down, across)) best = larger(best, x(at.row, down, across, at.channel));
        }
    }
    y[at] = best;
}

// For each value of y, the pixel of x that is the first maximum of its window, or -1 for a NaN.
KERNEL max_pool_winners(int count, Tensor x, Window window, Tensor y, int* winners) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    const float best = y[at];
    int winner = -1;
    for (int i = window.y.size - 1; i >= 0; i--) {
        for (int j = window.x.size - 1; j >= 0; j--) {
            const int down = window.y.seen(at.y, i), across = window.x.seen(at.x, j);
            if (!x.has(down, across)) continue;
            if (x(at.row, down, across, at.channel) == best) winner = x.pixel(at.row, down, across);
        }
    }
    winners[thread_index()] = winner;
}

// A thread for each value of dx, which takes the gradient of every window that it wins.
KERNEL max_pool_gradient(int count, const int* winners, Tensor dy, Window window, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    const int top = window.y.first_covering(at.y), bottom = window.y.last_covering(at.y, dy.height);
    const int left = window.x.first_covering(at.x), right = window.x.last_covering(at.x, dy.width);
    float sum = 0;
    for (int down = top; down <= bottom; down++) {
        for (int across = left; across <= right; across++) {
            const int pixel = dy.pixel(at.row, down, across);
            if (winners[pixel * dy.channels + at.channel] == at.pixel) sum += dy(pixel, at.channel);
        }
    }
    dx[at] = sum;
}

// Local response normalisation's window, forwards and backwards. A thread for each value of y.
KERNEL sum_neighbours(int count, Tensor x, int before, int after, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    float sum = 0;
    for (int channel = at.channel - before; channel <= at.channel + after; channel++) {
        if (channel >= 0 && channel < x.channels) sum += x(at.pixel, channel);
    }
    y[at] = sum;
}

// A thread for each value of y.
KERNEL repeat(int count, Tensor x, int factor, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    y[at] = x(at.row, at.y / factor, at.x / factor, at.channel);
}
