#include "lib/cache/url.h"

#include "base/bits.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct url defaults = {
    .port = "6379",
    .timeout_ms = 1000,
    .wait_ms = 30 * 1000,
    .rest_ms = 5 * 60 * 1000,
    .ttl_seconds = 30 * 24 * 60 * 60,
};

static const struct {
    const char *name;
    size_t offset;
    bool is_number;
} settings[] = {
    {"timeout", offsetof(struct url, timeout_ms), true},
    {"wait", offsetof(struct url, wait_ms), true},
    {"rest", offsetof(struct url, rest_ms), true},
    {"ttl", offsetof(struct url, ttl_seconds), true},
    {"cacert", offsetof(struct url, ca_file), false},
    {"cert", offsetof(struct url, cert_file), false},
    {"key", offsetof(struct url, key_file), false},
};

static void require(bool condition, const char *complaint) {
    if (!condition)
        fail(KILN_ERROR_ARGUMENT, "the remote cache's URL %s", complaint);
}

/* Ends the text at its first `mark`, and gives what followed that; or NULL. */
static char *split(char *text, char mark) {
    char *found = strchr(text, mark);
    if (found)
        *found++ = '\0';
    return found;
}

/* Replaces each %XX in place. An empty text gives NULL. */
static const char *decode(char *text) {
    char *out = text;
    for (const char *in = text; in && *in; in++) {
        if (*in != '%') {
            *out++ = *in;
            continue;
        }
        require(strspn(in + 1, "0123456789abcdefABCDEF") >= 2 && !starts_with(in, "%00"),
                "has a % that starts no character");
        *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
        in += 2;
    }
    if (out == text)
        return NULL;
    *out = '\0';
    return text;
}

static uint32_t number_in(const char *text, uint32_t least, uint32_t most, const char *complaint) {
    size_t digits = strspn(text, DIGITS);
    unsigned long number = strtoul(text, NULL, 10);
    require(digits && !text[digits] && number >= least && number <= most, complaint);
    return (uint32_t)number;
}

static void read_setting(struct url *url, char *name) {
    char *value = split(name, '=');
    for (int i = 0; value && i < COUNT_OF(settings); i++) {
        void *field = (char *)url + settings[i].offset;
        if (strcmp(name, settings[i].name) != 0)
            continue;
        if (settings[i].is_number)
            *(uint32_t *)field =
                number_in(value, 1, INT32_MAX, "has a time that is no number above 0");
        else
            *(const char **)field = decode(value);
        return;
    }
    require(false, "has a setting that is not timeout, wait, rest, ttl, cacert, cert or key");
}

static void read_host(struct url *url, char *host) {
    char *port;
    if (*host == '[') {
        char *rest = split(++host, ']');
        require(rest && (!*rest || *rest == ':'), "has an IPv6 address that is not closed");
        port = split(rest, ':');
    } else {
        port = split(host, ':');
    }
    require(*host, "has no host");
    url->host = host;
    if (port) {
        number_in(port, 1, UINT16_MAX, "has a port that is no number from 1 to 65535");
        url->port = port;
    }
}

struct url url_parse(struct arena *arena, const char *text) {
    struct url url = defaults;
    url.uses_tls = starts_with(text, "rediss://") || starts_with(text, "valkeys://");
    require(url.uses_tls || starts_with(text, "redis://") || starts_with(text, "valkey://"),
            "must start with redis:// or rediss://");
    char *rest = arena_string(arena, strstr(text, "://") + strlen("://"));

    /* By the last @, so that a password may hold any other character as it is. */
    char *at = strrchr(rest, '@');
    if (at) {
        *at = '\0';
        char *password = split(rest, ':');
        url.user = password ? decode(rest) : NULL;
        url.password = decode(password ? password : rest);
        rest = at + 1;
    }
    for (char *next, *setting = split(rest, '?'); setting; setting = next) {
        next = split(setting, '&');
        read_setting(&url, setting);
    }
    url.database = decode(split(rest, '/'));
    if (url.database)
        number_in(url.database, 0, INT32_MAX, "has a database that is no number");
    read_host(&url, rest);
    require(url.uses_tls || !(url.ca_file || url.cert_file || url.key_file),
            "names a certificate, and so must start with rediss://");
    return url;
}
