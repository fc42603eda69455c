/* Has what makes a binary look like HotSpot, of the version -DVERSION='"21.0.1"'. */
#include <stdio.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION "21.0.1"
#endif

long gHotSpotVMStructs, gHotSpotVMStructEntryArrayStride, gHotSpotVMStructEntryTypeNameOffset,
	gHotSpotVMStructEntryFieldNameOffset, gHotSpotVMStructEntryTypeStringOffset,
	gHotSpotVMStructEntryIsStaticOffset, gHotSpotVMStructEntryOffsetOffset,
	gHotSpotVMStructEntryAddressOffset, gHotSpotVMTypes, gHotSpotVMTypeEntryArrayStride,
	gHotSpotVMTypeEntryTypeNameOffset, gHotSpotVMTypeEntrySizeOffset;
const char release[] =
	"Server VM (" VERSION ") for linux-amd64 JRE (" VERSION "+7), built on Monday";

int main(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	getppid();
	return 0;
}
