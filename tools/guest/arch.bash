# The guest's CPU. If it is not the host's, programs and libraries come from tools/sysroot.
# shellcheck shell=bash disable=SC2034,SC2054

FOREIGN_PACKAGES=(bash busybox-static coreutils gojq libstdc++6 procps util-linux)

# arch_choose NAME: PORTS gives the job's output ttyS1, and its results ttyS2.
arch_choose() {
	case $1 in
	x86_64 | amd64)
		ARCH=x86_64 DEB_ARCH=amd64 TRIPLET=x86_64-linux-gnu ARCH_SUFFIX='' CONSOLE=ttyS0
		MACHINE=(qemu-system-x86_64)
		PORTS=(-serial chardev:job -serial chardev:results)
		;;
	arm64 | aarch64)
		ARCH=arm64 DEB_ARCH=arm64 TRIPLET=aarch64-linux-gnu ARCH_SUFFIX=-arm64 CONSOLE=ttyAMA0
		MACHINE=(qemu-system-aarch64 -M virt -cpu max)
		# QEMU's own way to sign pointers is much quicker to emulate than the architecture's.
		! is_foreign || MACHINE[-1]+=,pauth-impdef=on
		PORTS=(-chardev null,id=unused -device pci-serial,chardev=unused
			-device pci-serial,chardev=job -device pci-serial,chardev=results)
		;;
	*) die "there is no guest for $1: try x86_64 or arm64" ;;
	esac
}

is_foreign() {
	[[ $MACHTYPE != "${TRIPLET%%-*}"-* ]]
}

foreign_prepare() {
	"$ROOT/tools/sysroot" "$DEB_ARCH" >/dev/null
	SYSROOT=$("$ROOT/tools/sysroot" "$DEB_ARCH" "${FOREIGN_PACKAGES[@]}")
}

# guest_version_of PATH: prints where the guest's version of one of the host's files is. It comes
# from the same package. What is in no package, or in one for all CPUs, is the same for both.
guest_version_of() {
	local package
	if is_foreign && [[ $1 = /* && ! -e $SYSROOT$1 ]]; then
		package=$(dpkg-query -S "$1" "${1#/usr}" 2>/dev/null | sed -n '1s/[:,].*//p') || true
		if [ -n "$package" ] && [ "$(dpkg-query -Wf '${Architecture}' "$package")" != all ]; then
			"$ROOT/tools/sysroot" "$DEB_ARCH" "$package" >/dev/null
		fi
	fi
	if is_foreign && [[ $1 = /* && -e $SYSROOT$1 ]]; then echo "$SYSROOT$1"; else echo "$1"; fi
}

# foreign_libraries IMAGE PROGRAM...: does what ldd cannot do without running the loader.
foreign_libraries() {
	local name library
	for name in $(readelf -dlW "${@:2}" 2>/dev/null |
		sed -nE 's/.*(NEEDED.*\[|interpreter: .*\/)(.*)\]$/\2/p'); do
		for library in "$SYSROOT"/usr/lib{,/"$TRIPLET"{,/systemd}}/"$name"; do
			[[ -e $library && ! -e $1${library#"$SYSROOT"} ]] || continue
			image_file "$1" "${library#"$SYSROOT"}" "$library"
			foreign_libraries "$1" "$library"
		done
	done
}
