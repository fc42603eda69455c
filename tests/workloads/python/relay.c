/* A library that calls back into Python. */
void relay(void (*callback)(void))
{
	callback();
}
