/*
 * A request server: one epoll loop that never blocks, and a pool.
 *
 *     server BACKEND_PORT WORKERS
 *
 * It prints its TCP port on 127.0.0.1. A client sends one line, and gets one answer:
 *
 *     health                                          "ok", ahead of any backlog
 *     status                                          the pool's snapshot, from the loop
 *     quote START_MS DEADLINE_MS CURRENCY ITEM...     the items' prices times the currency's rate
 *
 * The backend answers a UDP datagram that names an item or a currency with a number. A quote is
 *
 *     rate, a promise that the loop completes  ---+
 *                                                 +--> answer, however they ended
 *     total, a task that fans out for prices   ---+
 *
 * SIGTERM lets the requests that have been read finish, and a second one abandons them.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <filch.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define MOST_ITEMS 8
#define MOST_LINE 256
#define MOST_NUMBER 1000000
#define TIME_TO_SEND_A_LINE FILCH_SEC(60)

/* A descriptor in the loop. */
struct source {
    int fd;
    void (*on_readable)(struct source *source);
};

/* A read that is under way. Its promise is NULL once the loop has completed that. */
struct read {
    struct source source;
    filch_promise *promise;
};

/* At any time one future of each connection is bound for `finished`: its line, then its answer. */
struct connection {
    struct read client, rate;
    bool has_request;
    size_t length;
    char line[MOST_LINE];
};

static struct {
    filch_pool *pool;
    filch_completions *finished;
    filch_group *unread; /* The promises of lines that have not come yet. */
    int epoll;
    struct source listener;
    struct sockaddr_in backend;
    bool is_draining;
} server;

/* ---- Sockets ---- */

/* From 0 to MOST_NUMBER; or -1. */
static intptr_t parse_number(const char *text)
{
    if (!text)
        return -1;
    char *end;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > MOST_NUMBER ? -1 : number;
}

static struct sockaddr_in loopback(intptr_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* Returns the socket on which the number will come, or -1. */
static int ask_backend(const char *name)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (connect(fd, (struct sockaddr *)&server.backend, sizeof server.backend) ||
                    send(fd, name, strlen(name), 0) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Returns -1 for anything but a number. */
static intptr_t receive_number(int fd)
{
    char text[16] = "";
    return recv(fd, text, sizeof text - 1, 0) < 0 ? -1 : parse_number(text);
}

/* An answer is short enough for the socket's buffer. */
static void say(struct connection *connection, const char *text)
{
    send(connection->client.source.fd, text, strlen(text), MSG_NOSIGNAL);
}

/* ---- On the workers ---- */

struct order {
    char items[MOST_LINE];
};

struct item {
    const char *name;
    intptr_t price;
};

/* Stands for a client library that blocks. */
static int fetch_price(void *arg, void **value)
{
    (void)value;
    struct item *item = arg;
    int fd = ask_backend(item->name);
    if (fd < 0)
        return EIO;
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                           {.fd = filch_interrupt_fd(), .events = POLLIN}};
    while (poll(fds, 2, -1) < 0 && errno == EINTR)
        continue;
    item->price = receive_number(fd);
    close(fd);
    return item->price < 0 ? EIO : 0;
}

static int add_up(void *arg, void **total)
{
    struct order *order = arg;
    filch_group *fetches;
    if (filch_group_create(server.pool, 0, &fetches))
        return ENOMEM;
    filch_group_bind(fetches); /* This task's timeout now interrupts them too. */
    filch_group_set_fail_fast(fetches, true);

    struct item items[MOST_ITEMS];
    size_t count = 0;
    char *rest = order->items;
    bool ok = true;
    for (char *name; ok && (name = strtok_r(rest, " ", &rest));) {
        ok = count < MOST_ITEMS;
        if (ok) {
            items[count] = (struct item){.name = name};
            filch_task fetch = {.call = fetch_price, .arg = &items[count++], .group = fetches};
            ok = filch_submit_task(server.pool, &fetch, NULL) == FILCH_OK;
        }
    }
    if (!ok)
        filch_group_cancel(fetches);
    ok = filch_group_wait(fetches, FILCH_FOREVER, NULL) == FILCH_OK;
    filch_group_destroy(fetches);
    if (!ok)
        return EIO;

    intptr_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += items[i].price;
    *total = (void *)sum;
    return 0;
}

static int answer_quote(void *connection, void **value)
{
    (void)value;
    filch_outcome total, rate;
    filch_future_get(filch_current_after(0), 0, &total);
    filch_future_get(filch_current_after(1), 0, &rate);
    if (total.timed_out && !total.started) {
        say(connection, "busy\n"); /* It was shed, so the client may try elsewhere. */
    } else if (total.timed_out || rate.timed_out) {
        say(connection, "timed out\n");
    } else if (total.status || rate.status) {
        say(connection, "error\n");
    } else {
        char text[32];
        snprintf(text, sizeof text, "%ld\n", (long)total.value * (long)rate.value);
        say(connection, text);
    }
    return 0;
}

static int answer_health(void *connection, void **value)
{
    (void)value;
    say(connection, "ok\n");
    return 0;
}

/* ---- On the loop: reads as promises ---- */

static bool watch(struct source *source)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};
    return epoll_ctl(server.epoll, EPOLL_CTL_ADD, source->fd, &event) == 0;
}

/* A promise is completed once, even if it has timed out or been cancelled. */
static void end_read(struct read *read, int error, void *value)
{
    if (!read->promise)
        return;
    epoll_ctl(server.epoll, EPOLL_CTL_DEL, read->source.fd, NULL);
    filch_promise_complete(read->promise, error, value);
    read->promise = NULL;
}

static bool start_read(struct read *read, const filch_task *task, filch_future **future)
{
    if (filch_promise_create(server.pool, task, &read->promise, future))
        return false;
    if (!watch(&read->source))
        end_read(read, errno, NULL);
    return true;
}

static void on_rate(struct source *source)
{
    intptr_t rate = receive_number(source->fd);
    end_read((struct read *)source, rate < 0 ? EIO : 0, (void *)rate);
}

static void on_client(struct source *source)
{
    struct connection *connection = (struct connection *)source;
    char *fresh = connection->line + connection->length;
    ssize_t got = recv(source->fd, fresh, MOST_LINE - connection->length, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    char *end = got > 0 ? memchr(fresh, '\n', (size_t)got) : NULL;
    if (end) {
        *end = '\0';
        end_read(&connection->client, 0, NULL);
    } else if (got <= 0 || (connection->length += (size_t)got) == MOST_LINE) {
        end_read(&connection->client, EPROTO, NULL);
    }
}

/* ---- On the loop: requests ---- */

/* Answers are urgent and short, so that "busy" does not wait behind the backlog that caused it. */
static bool start_answer(struct connection *connection, filch_task task)
{
    task.arg = connection;
    task.priority = FILCH_PRIORITY_HIGH;
    task.completions = server.finished;
    return filch_submit_task(server.pool, &task, NULL) == FILCH_OK;
}

static bool start_quote(struct connection *connection, char *rest)
{
    int64_t start_within = FILCH_MS(parse_number(strtok_r(rest, " ", &rest)));
    int64_t deadline = FILCH_MS(parse_number(strtok_r(rest, " ", &rest)));
    const char *currency = strtok_r(rest, " ", &rest);
    if (start_within <= 0 || deadline <= 0 || !currency)
        return false;

    /* The task gets a copy: after a second signal it may outlive the connection. */
    struct order order;
    snprintf(order.items, sizeof order.items, "%s", rest);
    filch_task total = {.call = add_up,
                        .arg = &order,
                        .arg_size = sizeof order,
                        .name = "total",
                        .start_within = start_within,
                        .timeout = deadline};
    filch_task rate = {.name = "rate", .timeout = deadline};
    filch_future *steps[2] = {NULL, NULL};
    filch_task answer = {.call = answer_quote,
                         .name = "answer",
                         .after = steps,
                         .after_count = 2,
                         .after_when = FILCH_AFTER_ALL};

    connection->rate.source = (struct source){ask_backend(currency), on_rate};
    bool ok = start_read(&connection->rate, &rate, &steps[1]) &&
              filch_submit_task(server.pool, &total, &steps[0]) == FILCH_OK &&
              start_answer(connection, answer);
    for (int i = 0; i < 2; i++) {
        if (!ok)
            filch_future_cancel(steps[i], true);
        filch_future_release(steps[i]);
    }
    return ok;
}

/* It needs no worker, so it works when they are all stuck. */
static void say_status(struct connection *connection)
{
    char text[8192] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    if (!stream)
        return;
    filch_pool_write_snapshot(server.pool, stream);
    fclose(stream);
    say(connection, text);
}

/* Returns whether an answer is on its way to `finished`. */
static bool start_request(struct connection *connection)
{
    connection->has_request = true;
    char *line = connection->line;
    if (strcmp(line, "status") == 0) {
        say_status(connection);
        return false;
    }
    bool ok = strcmp(line, "health") == 0
                  ? start_answer(connection, (filch_task){.call = answer_health})
                  : strncmp(line, "quote ", 6) == 0 && start_quote(connection, line + 6);
    if (!ok)
        say(connection, "refused\n");
    return ok;
}

static void hang_up(struct connection *connection)
{
    end_read(&connection->client, ECANCELED, NULL);
    end_read(&connection->rate, ECANCELED, NULL);
    close(connection->client.source.fd);
    if (connection->rate.source.fd >= 0)
        close(connection->rate.source.fd);
    free(connection);
}

static void on_finished(struct source *source)
{
    (void)source;
    filch_future *future;
    while (filch_completions_take(server.finished, 0, &future) == FILCH_OK) {
        struct connection *connection = filch_future_arg(future);
        bool has_line = filch_future_join(future, NULL) == FILCH_OK && !connection->has_request;
        if (!has_line || !start_request(connection))
            hang_up(connection);
    }
}

static void on_listener(struct source *listener)
{
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    *connection = (struct connection){.client.source = {fd, on_client}, .rate.source.fd = -1};
    filch_task line = {.arg = connection,
                       .name = "line",
                       .timeout = TIME_TO_SEND_A_LINE,
                       .group = server.unread,
                       .completions = server.finished};
    if (!start_read(&connection->client, &line, NULL))
        hang_up(connection);
}

/* No filch_pool_shutdown(): that would refuse the fan-out of a quote that is still queued. */
static void on_signal(struct source *signals)
{
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) < 0)
        return;
    if (server.is_draining) {
        filch_pool_shutdown_now(server.pool);
        return;
    }
    server.is_draining = true;
    close(server.listener.fd);
    filch_group_cancel(server.unread);
}

static bool start_listening(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    server.listener = (struct source){fd, on_listener};
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size) || !watch(&server.listener))
        return false;
    printf("%d\n", ntohs(address.sin_port));
    return fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3 || parse_number(argv[1]) <= 0 || parse_number(argv[2]) <= 0) {
        fputs("usage: server BACKEND_PORT WORKERS\n", stderr);
        return 2;
    }
    server.backend = loopback(parse_number(argv[1]));

    /* Before the pool is made, so that its threads block them too. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    filch_config config = {.name = "server", .core_workers = (unsigned)parse_number(argv[2])};
    if (filch_pool_create(&config, &server.pool) || filch_completions_create(&server.finished) ||
        filch_group_create(server.pool, 0, &server.unread))
        return 1;
    server.epoll = epoll_create1(EPOLL_CLOEXEC);
    struct source signals = {signalfd(-1, &stop, SFD_CLOEXEC), on_signal};
    struct source finished = {filch_completions_fd(server.finished), on_finished};
    if (!watch(&signals) || !watch(&finished) || !start_listening())
        return 1;

    /* One event at a time, for handling one may free the source of another. */
    while (!server.is_draining || filch_completions_pending(server.finished) > 0) {
        struct epoll_event event;
        if (epoll_wait(server.epoll, &event, 1, -1) == 1) {
            struct source *source = event.data.ptr;
            source->on_readable(source);
        }
    }

    close(server.epoll);
    close(signals.fd);
    filch_completions_destroy(server.finished);
    filch_group_destroy(server.unread);
    return filch_pool_destroy(server.pool) != FILCH_OK;
}
