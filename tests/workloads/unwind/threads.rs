//! Sorts, hashes, formats and allocates on two threads, for about a second on each.
use std::collections::{BTreeMap, HashMap};
use std::thread;

fn churn(seed: u64) -> usize {
    let mut words: Vec<String> = (0..20_000u64)
        .map(|i| format!("word {}", (i * 7919 + seed) % 5003))
        .collect();
    words.sort();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for word in &words {
        *counts.entry(word).or_default() += 1;
    }
    counts.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let work = || (0..150).map(churn).sum::<usize>();
    let other = thread::spawn(work);
    println!("{}", work() + other.join().expect("the thread failed"));
}
