/* A model of cuSOLVER's workspaces, fitted to its answers. A larger routine takes the most that any of its stages does.
 * No size depends on whether vectors are wanted. */
#include "sim/libraries/cusolver_sizes.h"

#include "sim/common/calls.h"

enum { TILE = 32, PANEL = 256, REFLECTOR_BLOCK = 128 };

/* The triangular factor of a panel of reflectors, and its scales. */
enum { PANEL_FACTOR = PANEL * PANEL + PANEL };

static size_t tiles(size_t n) { return round_up(n, TILE) / TILE; }
static size_t aligned(size_t elements) { return round_up(elements, TILE); }

size_t getrf_bytes(size_t m, size_t n) { return 4 * tiles(m) * tiles(n) + 8 * round_up(smaller(m, n), 512) + 256; }

size_t potrf_bytes(size_t n, bool is_upper, size_t element_bytes) {
    return 128 + (is_upper ? TILE * element_bytes : aligned(4 * tiles(n) * tiles(n)));
}

size_t sytrf_elements(size_t n) { return larger(24608, (n < 4096 ? 64 : 128) * n + 64); }

/* Two architectures have another method for tall matrices. */
size_t geqrf_elements(size_t m, size_t n) {
    int major = sim_settings()->major;
    bool is_tall = n >= TILE && ((major == 9 && m >= 16384) || (major == 10 && m >= 32768));
    if (!is_tall) return 1024 * (512 + larger(n, PANEL));
    return larger(m * 91 / 5 + (n > TILE && n <= 128 ? 132096 : 33792), (n < 8192 ? 256 : 512) * n);
}

size_t orgqr_elements(size_t m, size_t n, size_t k) {
    size_t block = smaller(k, REFLECTOR_BLOCK), square = (size_t)REFLECTOR_BLOCK * REFLECTOR_BLOCK;
    return aligned(block * m) + larger(square, aligned(2 * block * n)) + square + 256;
}

size_t ormqr_elements(size_t m, size_t n, size_t k, bool from_right) {
    size_t panels = from_right ? aligned(257 * m) : PANEL * m + aligned(513 * n);
    return aligned(larger(m, n) * k) + aligned(k * k) + panels + PANEL_FACTOR;
}

size_t syevd_elements(size_t n) { return larger(3 * n * n + 768 * n + 65603, 4 * n * n + 127 * n + 32995); }

size_t syevj_elements(size_t n) {
    if (n >= 4096) return n * n + 4096 * n + (8 << 20);
    return n * n + 4 * tiles(n) * tiles(n) + 1057 * tiles(n) + 1024;
}

size_t syevj_batch_elements(size_t n, size_t batch) {
    return plus(times(batch, n * n + 2 * n + 1024 * tiles(n) + 1), 1028);
}

size_t syev_batch_elements(size_t n, size_t batch) {
    if (sim_settings()->major == 10 && n < TILE && batch > 1) return syevj_batch_elements(n, batch);
    return times(batch, syevd_elements(n) - 63);
}

size_t geev_elements(size_t n) { return larger(orgqr_elements(n, n, n), n * n + 4 * n + 128); }

size_t gesvd_elements(size_t m, size_t n) {
    size_t side = larger(m, n), panels = 257 * side + PANEL_FACTOR;
    if (m <= n) return 3 * side * side + 3 * side + panels;
    return 3 * m * n + larger(3 * n * n + 3 * n + panels, smaller(n, 128) * m + geqrf_elements(m, n));
}

static size_t square_gesvdj_elements(size_t n) { return 2 * n * n + 4 * tiles(n) * tiles(n) + 2080 * tiles(n) + 1056; }

/* A matrix that is not square is first made so by QR. A wide one is transposed before that. */
size_t gesvdj_elements(size_t m, size_t n, bool is_thin) {
    if (m == n) return square_gesvdj_elements(n);
    size_t rows = larger(m, n), side = smaller(m, n), transposed = m < n ? m * n : 0;
    size_t by_qr = larger(geqrf_elements(rows, side), ormqr_elements(rows, is_thin ? side : rows, side, false));
    return larger(transposed + aligned(side) + by_qr, side * side + square_gesvdj_elements(side));
}

/* It finds the eigenvalues of the matrix times its transpose, in double precision. */
size_t gesvda_elements(size_t m, size_t n, bool is_double) {
    size_t eigenvalues = n <= TILE ? syevj_elements(n) : syevd_elements(n);
    return (is_double ? 1 : 2) * (m * n + n * n + 3 * n + larger(is_double ? 0 : m * n, eigenvalues));
}
