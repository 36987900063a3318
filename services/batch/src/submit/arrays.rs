//! Splits tasks into job arrays that Slurm takes, and shares the limit on parallel tasks among them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Array {
    pub name: String,
    /// The task that has the index 0 in this array.
    pub first: usize,
    pub count: usize,
    pub parallel: usize,
    /// It may start only when the array before it has ended.
    pub follows: bool,
}

/// Each array gets a share of `parallel` in step with its size, so that all end at about the same time.
pub(super) fn split(name: &str, tasks: usize, parallel: usize, max_size: usize) -> Vec<Array> {
    let parallel = parallel.min(tasks).max(1);
    let most_slots =
        if tasks <= max_size { parallel } else { (max_size / tasks.div_ceil(parallel)).max(1) };
    let mut arrays = Vec::new();
    for slot in (0..parallel).step_by(most_slots) {
        let slots = most_slots.min(parallel - slot);
        let [start, end] = [slot, slot + slots].map(|slot| slot * tasks / parallel);
        // Only the tasks of a single slot can be too many. Their arrays then take turns.
        for first in (start..end).step_by(max_size) {
            arrays.push(Array {
                name: format!("{name}-{}", arrays.len() + 1),
                first,
                count: max_size.min(end - first),
                parallel: slots,
                follows: first > start,
            });
        }
    }
    arrays
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_in_one_array_and_the_limits_hold() {
        for tasks in 1..60 {
            for (parallel, max_size) in (1..14).flat_map(|it| (1..14).map(move |max| (it, max))) {
                let arrays = split("a", tasks, parallel, max_size);
                let all = arrays.iter().flat_map(|it| it.first..it.first + it.count);
                assert!(all.eq(0..tasks) && arrays.iter().all(|it| it.count <= max_size));
                let at_once = arrays.iter().filter(|it| !it.follows).map(|it| it.parallel);
                assert_eq!(at_once.sum::<usize>(), parallel.min(tasks));
            }
        }
    }

    #[test]
    fn nine_thousand_tasks_on_ninety_gpus_are_nine_arrays_side_by_side() {
        let arrays = split("a", 9000, 90, 1001);
        let shapes = arrays.iter().map(|it| (it.count, it.parallel, it.follows));
        assert_eq!(Vec::from_iter(shapes), [(1000, 10, false); 9]);
    }
}
