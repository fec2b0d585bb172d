// Spins in a Rust function inside a module.
mod shapes {
    #[inline(never)]
    pub fn roll(turns: u64) -> u64 {
        let mut state = turns;
        for turn in 0..turns {
            state = (state ^ turn).wrapping_mul(6364136223846793005).rotate_left(7);
        }
        state
    }
}

fn main() {
    println!("{}", shapes::roll(50_000_000 + std::env::args().count() as u64));
}
