//! The named-barrier cases, and what each must compute, whichever language it is written in.
//!
//! Every work-item starts with a value. In an exchange, the work-items of a set of sub-groups
//! publish their values, wait, mix in the value at the mirrored position of the set, and wait again.

pub const MULTIPLIER: u32 = 31;

/// Which memory carries the values, and so which the barriers fence.
#[derive(Debug, Clone, Copy)]
pub struct Fence {
    pub local: bool,
    pub global: bool,
}

/// A set of a work-group's sub-groups, from one quarter of their number to another.
pub type Set = (u32, u32);

#[derive(Debug, Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub fence: Fence,
    /// One exchange for each, in order, each on a barrier of its own.
    pub sets: &'static [Set],
    pub rounds: u32,
    /// With fewer, some set would not span two sub-groups.
    pub sub_groups_needed: usize,
}

const fn whole(name: &'static str, local: bool, global: bool) -> Case {
    Case { name, fence: Fence { local, global }, sets: &[(0, 4)], rounds: 1, sub_groups_needed: 2 }
}

pub const SETS_IN_LOOP: Case = Case {
    // The whole work-group meets between overlapping sets, which share slots.
    sets: &[(0, 2), (2, 4), (0, 4), (1, 3), (0, 4)],
    rounds: 6,
    sub_groups_needed: 4,
    ..whole("sets_in_loop", true, false)
};

pub const CASES: [Case; 4] = [
    whole("local_fence", true, false),
    whole("global_fence", false, true),
    whole("both_fences", true, true),
    SETS_IN_LOOP,
];

impl Case {
    /// The final values of one work-group, whose sub-groups are `width` wide.
    pub fn outcome(&self, start: &[u32], width: usize) -> Vec<u32> {
        let mut values = start.to_vec();
        let count = values.len().div_ceil(width);
        let copies = u32::from(self.fence.local) + u32::from(self.fence.global);
        for round in 0..self.rounds {
            for &(from, to) in self.sets {
                let edge = |quarter: u32| (count * quarter as usize / 4 * width).min(start.len());
                let members = &mut values[edge(from)..edge(to)];
                let mirrored: Vec<u32> = members.iter().rev().copied().collect();
                for (value, other) in members.iter_mut().zip(mirrored) {
                    let mixed = other.wrapping_mul(copies).wrapping_add(round);
                    *value = value.wrapping_mul(MULTIPLIER).wrapping_add(mixed);
                }
            }
        }
        values
    }
}
