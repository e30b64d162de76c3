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

// Whether a tap before `tap`, in the window at (y, x), sees the value at `at` too.
__device__ inline bool is_seen_earlier(Tensor input, Place at, Window window, int y, int x, int tap) {
    while (tap--) {
        const int down = window.y.seen(y, tap / window.x.size), across = window.x.seen(x, tap % window.x.size);
        if (input.has(down, across) && input(at.row, down, across, at.channel) == input[at]) return true;
    }
    return false;
}

// A thread for each value of dx, which takes the gradient of every window whose first maximum it is.
KERNEL max_pool_gradient(int count, Tensor x, Tensor y, Tensor dy, Window window, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    float sum = 0;
    for (int i = 0; i < window.y.size; i++) {
        for (int j = 0; j < window.x.size; j++) {
            const int down = window.y.seeing(at.y, i), across = window.x.seeing(at.x, j);
            if (!y.has(down, across) || y(at.row, down, across, at.channel) != x[at]) continue;
            if (is_seen_earlier(x, at, window, down, across, i * window.x.size + j)) continue;
            sum += dy(at.row, down, across, at.channel);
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
