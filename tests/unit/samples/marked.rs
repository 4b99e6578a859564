// See marked.c.
mod shop {
    #[inline(always)]
    fn step() {
        unsafe { std::arch::asm!("movabs rax, 0x4b52414d5f534e01", out("rax") _) }
    }

    #[inline(never)]
    pub fn work() {
        step()
    }
}

#[no_mangle]
pub extern "C" fn entry() {
    shop::work()
}
