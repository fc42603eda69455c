/* How libktally reports failures and warnings. It never prints and never exits. */
#ifndef KTALLY_ERROR_H
#define KTALLY_ERROR_H

#define KTALLY_API __attribute__((visibility("default")))

/* A function that fails returns a negative errno value and, given one of these, fills it in. */
struct ktally_error {
	int code;	    /* the value returned */
	char message[1020]; /* a sentence with the cause and, where there is one, the cure */
};

enum ktally_log_level {
	KTALLY_LOG_WARNING,
	KTALLY_LOG_INFO,
	KTALLY_LOG_DEBUG,
};

/* Receives one message at a time, with no newline. It may quote untrusted bytes. */
struct ktally_log {
	void (*write)(void *context, enum ktally_log_level level, const char *message);
	void *context;
};

#endif
