#include "../../spin.h"

void goMiddle(void);
void c_leaf(void);
void c_outer(void);

KEEP void c_leaf(void)
{
	spin(0.06);
}

KEEP void c_outer(void)
{
	goMiddle();
	spin(0.06);
}
