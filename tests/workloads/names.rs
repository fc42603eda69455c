//! Spends its time in a generic method, which is inlined into a function in a module.
mod shop {
    pub struct Cart<T>(pub T);

    impl<T: Copy> Cart<T> {
        #[inline(always)]
        fn weigh(&self) {
            unsafe {
                std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) 300_000_000u64 => _);
                std::ptr::read_volatile(&self.0);
            }
        }
    }

    #[inline(never)]
    pub fn total(cart: &Cart<u32>) {
        cart.weigh();
    }
}

fn main() {
    shop::total(&shop::Cart(1));
}
