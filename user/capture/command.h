/* A command that is forked now and runs later, so that sampling sees its first instruction. */
#pragma once

#include "base/error.h"

struct command;

/*
 * The command gets an empty signal mask, and the caller's limits as they are now. With
 * `off_terminal`, it gets /dev/null for each standard stream that is a terminal.
 */
int command_new(char *const argv[], bool off_terminal, struct command **command,
		struct ktally_error *err);
/* Ends a command that was never released; one that runs is left running. Accepts NULL. */
void command_free(struct command *command);

u32 command_pid(const struct command *command);
/* Lets it exec. Fails if that does. */
int command_release(struct command *command, struct ktally_error *err);
/* Becomes readable when the command has ended. */
int command_fd(const struct command *command);
void command_signal(struct command *command, int signal);
/* Waits for its end, and gives its status as a shell would. */
int command_wait(struct command *command);
