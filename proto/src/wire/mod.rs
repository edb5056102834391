//! Conversions between the model and the protocol, so that protobuf types stop at the boundary.
//!
//! Decoding never fails: a missing message is an empty one, and an unknown enum value is the
//! model's default, which for outcomes and verdicts is `not_run`.

use farm_model::{DeviceId, LeaseId, RunId, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A model type that travels as `W`.
pub trait Wire<W> {
    fn to_wire(self) -> W;
    fn from_wire(wire: W) -> Self;
}

/// A conversion given by two expressions.
macro_rules! by_hand {
    ($model:ty, $wire:ty, |$m:pat_param| $to:expr, |$w:pat_param| $from:expr) => {
        impl Wire<$wire> for $model {
            fn to_wire(self) -> $wire {
                let $m = self;
                $to
            }

            fn from_wire($w: $wire) -> Self {
                $from
            }
        }
    };
}

/// For a message that the model keeps in a box, since it is mostly absent.
macro_rules! boxed {
    ($model:ty, $wire:ty) => {
        by_hand!(Box<$model>, $wire, |model| (*model).to_wire(), |wire| {
            Box::new(Wire::from_wire(wire))
        });
    };
}

/// A struct whose fields each convert by themselves; `a as b` where the names differ. Fields that do
/// not can follow, as they are written in the message and then in the model.
macro_rules! message {
    ($name:ident { $($fields:tt)* } $($rest:tt)*) => {
        message!(farm_model::$name, $crate::v1::$name { $($fields)* } $($rest)*);
    };
    ($model:path, $wire:path { $($fields:tt)* }) => {
        message!($model, $wire { $($fields)* } |model| {} |wire| {});
    };
    ($model:path, $wire:path { $($field:ident $(as $renamed:ident)?),* } $($rest:tt)+) => {
        message!(@pairs $model, $wire { $(($field $($renamed)? $field))* } $($rest)+);
    };
    (@pairs $model:path, $wire:path { $(($m:ident $w:ident $($_again:ident)?))* }
        |$own:ident| { $($to:tt)* } |$sent:ident| { $($from:tt)* }) => {
        const _: () = {
            type Model = $model;
            type Message = $wire;
            by_hand!(
                Model,
                Message,
                |$own| Message { $($to)* $($w: $own.$m.to_wire()),* },
                |$sent| Model { $($m: Wire::from_wire($sent.$w),)* $($from)* }
            );
            // As a field of another message, protobuf makes it optional.
            by_hand!(Model, Option<Message>, |model| Some(model.to_wire()), |wire| {
                Wire::from_wire(wire.unwrap_or_default())
            });
        };
    };
}

/// An enum with the same variants on both sides. The first stands in for unknown values.
macro_rules! enumeration {
    ($name:ident $variants:tt) => {
        enumeration!(farm_model::$name, $name $variants);
    };
    ($model:ty, $name:ident { $fallback:ident, $($variant:ident),* }) => {
        by_hand!(
            $model,
            i32,
            |model| match model {
                Self::$fallback => $crate::v1::$name::$fallback.into(),
                $(Self::$variant => $crate::v1::$name::$variant.into(),)*
            },
            |wire| match $crate::v1::$name::try_from(wire) {
                $(Ok($crate::v1::$name::$variant) => Self::$variant,)*
                _ => Self::$fallback,
            }
        );
    };
}

mod agents;
mod builds;
mod runs;
mod sweeps;
mod types;

macro_rules! unchanged {
    ($($scalar:ty),*) => { $(by_hand!($scalar, $scalar, |model| model, |wire| wire);)* };
}

unchanged!(bool, u8, i32, u32, u64, String);
by_hand!(f64, f64, |model| model, |wire| if wire.is_finite() { wire } else { f64::MAX });
by_hand!(usize, u32, |model| model as u32, |wire| wire as usize);
by_hand!(Duration, i64, |model| farm_model::micros(model), |wire| farm_model::from_micros(wire));
by_hand!(Timestamp, i64, |model| model.0, |wire| Self(wire));
by_hand!(RunId, i64, |model| model.0, |wire| Self(wire));
by_hand!(LeaseId, i64, |model| model.0, |wire| Self(wire));
by_hand!(DeviceId, String, |model| model.0, |wire| Self(wire));

impl<W, T: Wire<W>> Wire<Option<W>> for Option<T> {
    fn to_wire(self) -> Option<W> {
        self.map(T::to_wire)
    }

    fn from_wire(wire: Option<W>) -> Self {
        wire.map(T::from_wire)
    }
}

impl<W, T: Wire<W>> Wire<Vec<W>> for Vec<T> {
    fn to_wire(self) -> Vec<W> {
        self.into_iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Vec<W>) -> Self {
        // `collect` would keep the decoder's buffer, which is larger.
        let mut items = Vec::with_capacity(wire.len());
        items.extend(wire.into_iter().map(T::from_wire));
        items
    }
}

impl<W, T: Wire<W> + Ord> Wire<Vec<W>> for BTreeSet<T> {
    fn to_wire(self) -> Vec<W> {
        self.into_iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Vec<W>) -> Self {
        wire.into_iter().map(T::from_wire).collect()
    }
}

impl<W, T: Wire<W>> Wire<BTreeMap<String, W>> for BTreeMap<String, T> {
    fn to_wire(self) -> BTreeMap<String, W> {
        self.into_iter().map(|(key, value)| (key, value.to_wire())).collect()
    }

    fn from_wire(wire: BTreeMap<String, W>) -> Self {
        wire.into_iter().map(|(key, value)| (key, T::from_wire(value))).collect()
    }
}
