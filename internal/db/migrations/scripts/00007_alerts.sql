-- Only mail showed the start of the receiver's response, which may echo an event's data.
ALTER TABLE alerts DROP COLUMN last_answer;
