/* An extension that calls back into Ruby. It declares what it needs, so it suits every version. */
typedef unsigned long VALUE;

VALUE rb_yield(VALUE value);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arguments);
void Init_relay(void);

static VALUE relay(VALUE self)
{
	return rb_yield(self);
}

void Init_relay(void)
{
	rb_define_global_function("call_back", relay, 0);
}
