#!/bin/bash
# Small look-alikes of libruby, with and without symbols.
set -eu

# seed NAME FLAG...
seed() {
	gcc -O2 -nostdlib -fPIC -shared -o "$folder/$1" -Wl,--build-id=none,--eh-frame-hdr \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 "${@:2}" -xc - <<-'END'
			const char ruby_version[] = "3.4.1";
			static __thread volatile long ruby_current_ec;
			static volatile long ruby_global_symbols[4] = { 246 };
			__attribute__((noipa)) static long rb_vm_exec(long n) { return ruby_current_ec + n; }
			long rb_iseq_eval(void) { return rb_vm_exec(ruby_global_symbols[0]); }
			long rb_iseq_eval_main(void) { return rb_vm_exec(ruby_current_ec++); }
		END
}

folder=$1
seed named
seed stripped -s
