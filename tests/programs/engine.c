/* Has the frames by which llama.cpp is known, and then does what a case says. Usage: engine CASE ARGUMENT -c MIB */
#include "job.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum { LAYERS = 40, REQUESTS = 40, BEYOND_A_TRIALS_PATIENCE_S = 6 };

/* Not functions, so that each use is a site of its own. The second makes a step of each turn of its loop. */
#define TAKE(bytes) OK(cudaMalloc(&(void *){NULL}, bytes))
#define USE_BRIEFLY(bytes) \
    for (void *memory = NULL; !memory; OK(cudaFree(memory))) OK(cudaMalloc(&memory, bytes))

static void llama_model_load_layer(void) { TAKE(8 * MIB); }

static void llama_kv_cache_init(size_t bytes) { TAKE(bytes); }

static void llama_decode(void) { TAKE(2 * MIB); }

__attribute__((constructor)) static void start_up(int count, char **arguments) {
    for (int layer = 0; layer < LAYERS; layer++) {
        USE_BRIEFLY(MIB);
        llama_model_load_layer();
    }
    llama_kv_cache_init(strtoul(arguments[count - 1], NULL, 10) * MIB);
}

static struct sockaddr_in listen_on(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    OK(bind(listener, (void *)&address, sizeof address) || listen(listener, 1));
    OK(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}));
    return address;
}

static void sleeps(void) {
    sleep(BEYOND_A_TRIALS_PATIENCE_S);
    TAKE(1000 * MIB);
}

static void computes(void) {
    listen_on(atoi(argument));
    for (time_t start = time(NULL); time(NULL) <= start + BEYOND_A_TRIALS_PATIENCE_S;) continue;
    TAKE(1000 * MIB);
}

/* As torch.distributed does, even for one rank: Gloo on any free port, and a store with its own client. */
static void sleeps_with_peers(void) {
    listen_on(0);
    struct sockaddr_in store = listen_on(atoi(argument));
    OK(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&store, sizeof store));
    sleeps();
}

static void serves(void) {
    listen_on(atoi(argument));
    pause();
}

static void serves_a_file(void) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argument);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    OK(bind(listener, (void *)&address, sizeof address) || listen(listener, 1));
    pause();
}

static void chats(void) { getchar(); }

static void leaks(void) {
    for (int request = 0; request < REQUESTS; request++) {
        USE_BRIEFLY(MIB);
        llama_decode();
    }
    serves();
}

CASES(CASE(sleeps), CASE(computes), CASE(sleeps_with_peers), CASE(serves), CASE(serves_a_file), CASE(chats),
      CASE(leaks))
