//! Spins in main > outer > inner.

mod engine {
    static mut SINK: u64 = 0;

    #[inline(never)]
    fn inner() {
        for round in 0..1_000_000 {
            unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), round) };
        }
    }

    #[inline(never)]
    pub fn outer() -> ! {
        loop {
            inner();
        }
    }
}

fn main() {
    println!("ready");
    engine::outer();
}
