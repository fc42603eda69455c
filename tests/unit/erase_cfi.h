#pragma once

/* Gives a copy of the file in which .eh_frame is all zeroes, and closes `fd`. */
int erase_cfi(int fd);
