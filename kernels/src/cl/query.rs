//! Reads the answer to any `clGet…Info` call.

use super::unwritten;
use crate::check::Result;
use bytemuck::Pod;
use std::ffi::c_void;
use std::ptr::null_mut;

type Ask<'a> = dyn Fn(usize, *mut c_void, *mut usize) -> Result + 'a;

/// One question to the driver, which can be asked for its size or its value.
pub struct Query<'a>(Box<Ask<'a>>);

impl<'a> Query<'a> {
    pub fn new(ask: impl Fn(usize, *mut c_void, *mut usize) -> Result + 'a) -> Self {
        Self(Box::new(ask))
    }

    /// Asks with a null result pointer.
    pub fn size(&self) -> Result<usize> {
        let mut size = 0;
        (self.0)(0, null_mut(), &mut size)?;
        Ok(size)
    }

    /// Returns the size that the driver reports beside the value.
    pub fn fill<T: Pod>(&self, room: &mut [T]) -> Result<usize> {
        let mut size = 0;
        (self.0)(size_of_val(room), room.as_mut_ptr().cast(), &mut size)?;
        Ok(size)
    }

    /// Handles and pointers are read as `usize`.
    pub fn value<T: Pod>(&self) -> Result<T> {
        Ok(self.stored(1)?[0])
    }

    pub fn list<T: Pod>(&self) -> Result<Vec<T>> {
        match self.length::<T>()? {
            0 => Ok(Vec::new()),
            length => self.stored(length),
        }
    }

    fn stored<T: Pod>(&self, length: usize) -> Result<Vec<T>> {
        let mut answer = unwritten::<T>(length);
        let size = self.fill(&mut answer)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut answer);
        ensure!(*bytes != unwritten::<u8>(bytes.len()), "a query succeeded but stored no answer");
        // An answer of too narrow a type is for the tests of sizes to report, not for all that ask.
        if (1..bytes.len()).contains(&size) {
            bytes[size..].fill(0);
        }
        Ok(answer)
    }

    fn length<T>(&self) -> Result<usize> {
        let size = self.size()?;
        let element = size_of::<T>();
        ensure!(
            size.is_multiple_of(element) && size < 1 << 30,
            "a list of {element}-byte elements is said to take {size} bytes"
        );
        Ok(size / element)
    }

    /// An unsigned integer of either width.
    pub fn number(&self) -> Result<u64> {
        if self.size()? == size_of::<u32>() {
            self.value::<u32>().map(u64::from)
        } else {
            self.value()
        }
    }

    /// Forgives a missing terminator, so that it does not change a device's name.
    pub fn text(&self) -> Result<String> {
        let mut bytes = vec![0; self.length::<u8>()?];
        if !bytes.is_empty() {
            self.fill(&mut bytes)?;
        }
        Ok(text_of(&bytes))
    }

    /// Reads a list of `cl_name_version`.
    pub fn versioned_names(&self) -> Result<Vec<(String, u32)>> {
        let entries = self.list::<[u32; 17]>()?;
        Ok(entries.iter().map(|e| (text_of(bytemuck::cast_slice(&e[1..])), e[0])).collect())
    }
}

fn text_of(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}
