//! Counts and sorts made-up words for a few seconds, through the standard library's generics.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Debug;
use std::hash::Hash;
use std::time::{Duration, Instant};

fn digest<K: Ord + Hash + Clone + Debug>(make: impl Fn(u64) -> K) -> usize {
    let keys: Vec<K> = (0..5000u64).map(|n| make(n.wrapping_mul(0x9e37_79b9) % 997)).collect();
    let mut counts = HashMap::new();
    keys.iter().for_each(|key| *counts.entry(key.clone()).or_insert(0u32) += 1);
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    let mut sorted = keys.into_iter().collect::<BinaryHeap<_>>().into_vec();
    sorted.sort();
    format!("{ordered:?}{sorted:?}").len()
}

fn work() -> usize {
    let (start, mut total) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(2) {
        total += digest(|n| n) + digest(|n| n.to_string()) + digest(|n| (n as u8, n as i32));
        total += digest(|n| vec![n as u16; 3]) + digest(|n| Some(Box::new(n))) + digest(|n| [n; 4]);
    }
    total
}

fn main() {
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
