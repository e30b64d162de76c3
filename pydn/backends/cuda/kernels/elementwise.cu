// A thread for each value of the last tensor.

// y = activation(a + b), or activation(a) if b has no data.
KERNEL add(int count, Tensor a, Tensor b, Activation activation, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    y[at] = activate(activation, b.data ? a[at] + b[at] : a[at]);
}

KERNEL activation_gradient(int count, Tensor x, Tensor dy, Activation activation, Tensor dx) {
    if (thread_index() >= count) return;
    const Place at = dx.place(thread_index());
    dx[at] = dy[at] * slope(activation, x[at]);
}

// b may have one pixel, or one channel, that serves for all.
KERNEL multiply(int count, Tensor a, Tensor b, Activation activation, Tensor y) {
    if (thread_index() >= count) return;
    const Place at = y.place(thread_index());
    y[at] = activate(activation, a[at] * b(at.row, at.y % b.height, at.x % b.width, at.channel % b.channels));
}
