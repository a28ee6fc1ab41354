// Each block moves one TILE x TILE square through shared memory, so that both its reads and its
// writes run along rows. TILE is a template argument and ROWS a macro: a config sets either alike.
template <class T, int TILE>
__global__ void transpose(T *out, const T *in, int height, int width) {
    __shared__ T tile[TILE][TILE + 1]; // the odd width spreads a column over every bank
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += ROWS)
        if (top + y < height && left + x < width)
            tile[y][x] = in[size_t(top + y) * width + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += ROWS)
        if (left + y < width && top + x < height)
            out[size_t(left + y) * height + top + x] = tile[x][y];
}
