-- Turns an error into an answer, so that one lock's trouble does not fail its batch.
local function isolate(step, ...)
    local ok, result = pcall(step, ...)
    if ok then
        return result
    end
    return { err = type(result) == 'table' and result.err or tostring(result) }
end
