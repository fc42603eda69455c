#!/bin/bash
# Named code of two kinds, and one small library that looks like both PHP and Perl.
set -eu

printf '\3\0\0\0\0\0\4\0\5\0\4\0Shopcaf\303\251a.pl' >"$1/function"
printf '\1\0\0\0\2\0\0\0\2\0\6\0\351s/a.php' >"$1/file"
gcc -O2 -nostdlib -fPIC -shared -s -o "$1/library" -Wl,--build-id=none,--eh-frame-hdr \
	-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -xc - <<-'END'
		const char header[] = "X-Powered-By: PHP/8.2.1";
		const char PL_revision = 5, PL_version = 36, PL_subversion = 1;
		long executor_globals[64], PL_curcop, PL_curstackinfo;
		void execute_ex(void) { executor_globals[0]++; }
		void zend_execute(void) {}
		void Perl_runops_standard(void) { PL_curcop++; }
	END
