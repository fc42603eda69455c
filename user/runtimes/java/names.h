/* Turns the names in a class file into the ones that people write. */
#pragma once

/*
 * "com/shop/Cart" and "price" give "com.shop.Cart.price". What differs from run to run in the name
 * of a generated class is left out. Inputs are in Java's modified UTF-8, and need not be valid.
 * The caller frees the result, which is NULL without memory.
 */
char *java_function_name(const char *class, const char *method);

/* "com/shop/Cart" and "Cart.java" give "com/shop/Cart.java". No file gives an empty string. */
char *java_file_name(const char *class, const char *file);
